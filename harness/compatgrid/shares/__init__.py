"""Which cells a shard or a night takes."""
