"""`pack` and `ingest`: cells that run on a host with no network, from one file."""
