"""What this host can run, and how to fix what it cannot."""
