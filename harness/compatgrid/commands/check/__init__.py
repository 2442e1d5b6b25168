"""Whether one's own environment is affected."""
