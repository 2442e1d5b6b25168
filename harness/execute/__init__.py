"""Back ends, which only execute. A job goes in, and a raw outcome comes out."""
