"""Package indexes. All that is fetched from one goes through here, so its failures are never verdicts."""
