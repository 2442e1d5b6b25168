"""Questions that take many cells to answer: `bisect`, `map`, `explain` and `check`."""
