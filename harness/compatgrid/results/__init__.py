"""Verdicts as they are stored, merged and read back."""
