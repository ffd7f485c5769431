"""Readers that turn input files into comments."""
