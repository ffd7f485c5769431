"""Stored results, and the shards and checkpoints of an unfinished job."""
