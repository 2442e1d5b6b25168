"""Takes a cell through every stage to its verdict."""
