"""Labelled data sets: reading, sampling and downloading."""
