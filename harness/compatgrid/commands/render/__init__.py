"""`render`, which keeps a Dockerfile for each cell."""
