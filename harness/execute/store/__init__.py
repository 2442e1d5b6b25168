"""From a lock to an environment. Each wheel is unpacked once, and cells are hard links into that."""
