"""Carries the test environments of a tox configuration over into a first matrix."""
