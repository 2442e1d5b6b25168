"""What the searches are built from: trials, the search along a line, and the smallest set."""
