"""Locates a model, converts it for the available hardware, and scores texts with it."""
