"""Per-architecture definitions of examples, network, loss and evaluation."""
