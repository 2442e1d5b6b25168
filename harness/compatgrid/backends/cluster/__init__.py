"""Runs jobs on the workers of a Dask cluster. Only `calls`, `session` and `parcels` run on a worker."""
