"""Local and S3 paths, output locks, and resume state."""
