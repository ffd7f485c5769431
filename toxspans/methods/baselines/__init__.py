"""The baselines of Burtenshaw and Kestemont (2021)."""
