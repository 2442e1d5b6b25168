"""Code that runs inside cells: standard library only, and Python 3.6."""
