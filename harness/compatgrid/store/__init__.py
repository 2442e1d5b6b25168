"""From a lock to an environment. Each wheel is unpacked once, and no cell can write to what is stored."""
