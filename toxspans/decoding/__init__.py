"""Conversion of scored words to spans."""
