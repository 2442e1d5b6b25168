"""`map`, which charts a large grid with few runs."""
