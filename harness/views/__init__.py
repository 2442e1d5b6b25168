"""Stage 10: records as people and other programs read them."""
