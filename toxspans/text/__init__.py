"""Text normalization with offset mapping, and language identification."""
