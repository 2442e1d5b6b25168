"""What the records mean, as a rule, and for one's own environment."""
