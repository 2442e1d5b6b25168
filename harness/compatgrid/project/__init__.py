"""Reads a user's project: its metadata, requirements, locks, tests and files."""
