"""Finds the comments in platforms' exports, and in other nested records."""
