"""`compatgrid fix`: from a failure to versions that were run and pass. `fixing.py` lists the stages."""
