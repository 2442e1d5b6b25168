"""Carries over the test environments that a project states for another tool, whichever tool that is."""
