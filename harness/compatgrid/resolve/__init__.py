"""From a cell to its runtime lock and its package lock, before anything large is fetched."""
