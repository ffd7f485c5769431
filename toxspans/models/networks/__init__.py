"""PyTorch networks that transformers does not provide."""

from toxspans.extras import require_extra

# Every module of this package imports torch.
require_extra("torch", "this model")
