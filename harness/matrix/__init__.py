"""Stage 1: from a matrix file to cells."""
