"""`pack`, which writes a bundle."""
