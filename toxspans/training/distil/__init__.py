"""Distillation of a joint model: comment scores, word scores and types."""
