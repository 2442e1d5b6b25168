"""Reads the sessions of a noxfile."""
