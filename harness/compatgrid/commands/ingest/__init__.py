"""`ingest`, which records the outcomes of a bundle."""
