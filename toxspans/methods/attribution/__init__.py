"""Methods that attribute a classifier's output to words."""
