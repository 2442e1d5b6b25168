"""Executors. A job goes in, and an outcome comes out, with no status."""
