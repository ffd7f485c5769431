"""Measures the built-in model, and the methods that it is compared with."""
