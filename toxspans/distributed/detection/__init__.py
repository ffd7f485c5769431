"""The detection job on Ray Data."""
