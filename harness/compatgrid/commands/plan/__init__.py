"""`plan`, which lists cells and their costs."""
