"""A module or a folder for each command, with its flags, its logic and its output."""
