"""`diff`, which says what changed between two sets of results."""
