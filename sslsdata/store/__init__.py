"""The workspace on disk: keys, atomic writes, tables and shards."""
