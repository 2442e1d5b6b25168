"""`prune`, which frees disk."""
