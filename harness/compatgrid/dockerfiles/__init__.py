"""Dockerfiles that stand alone, for `render` and `repro`."""
