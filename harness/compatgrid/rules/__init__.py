"""From records to the rule by which cells fail, for `explain`, `check` and reports."""
