"""`ci`, the steps of the reusable workflow in .github/workflows/grid.yml."""
