"""compatgrid: measure which package versions work together."""
