"""`run`, which measures cells."""
