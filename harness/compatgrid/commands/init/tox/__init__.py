"""Reads the test environments of a tox configuration."""
