"""Stage 6: verdicts as they are stored, merged and read back."""
