"""The GPUs of a host: which cells may use them, and how they reach a cell."""
