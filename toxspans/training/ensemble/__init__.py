"""Cross-validation and stacking."""
