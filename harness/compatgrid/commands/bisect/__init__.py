"""`bisect`, which finds the release, day or commit that broke a scenario."""
