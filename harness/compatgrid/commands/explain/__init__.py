"""`explain`, which says by what rule cells fail."""
