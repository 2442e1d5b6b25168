"""What a host needs to start cells: standard library only, Python 3.8. With `incell`, it is a bundle's program."""
