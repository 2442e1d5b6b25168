"""What this host can run, and how to mend what it cannot."""
