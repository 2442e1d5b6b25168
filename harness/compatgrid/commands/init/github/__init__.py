"""Reads the jobs of the GitHub workflows that a project already has."""
