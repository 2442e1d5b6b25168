"""What several commands share: flags, progress and printing."""
