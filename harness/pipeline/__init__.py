"""Stage 5: takes a cell through every stage to its verdict."""
