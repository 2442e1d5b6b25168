"""The executor that runs jobs in containers."""
