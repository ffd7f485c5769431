"""Training, sweep and data jobs on Ray Train, Tune and Data."""
