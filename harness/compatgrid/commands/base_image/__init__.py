"""`base-image`, which makes Docker's default image where no registry is in reach."""
