"""One run of a grid, as the command `run` and the Python API both make it."""
