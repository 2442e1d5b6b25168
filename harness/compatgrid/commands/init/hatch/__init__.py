"""Reads the environments of hatch."""
