"""Changes that make PyTorch train faster on a CPU."""

import ctypes
import platform
from typing import Any

import torch
from torch import nn
from transformers.activations import NewGELUActivation

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # The parameters of mallopt, from glibc's malloc.h.


class _ByteDropout(nn.Dropout):
    """Uses one random byte per value. `nn.Dropout` draws a whole number for each, on one core."""

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        cutoff = min(round(256 * self.p), 255)
        if not (self.training and cutoff):
            return values
        draws = torch.empty(values.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
        mask = draws.view(torch.uint8)[: values.numel()].view(values.shape) >= cutoff
        return values * mask.to(values.dtype).mul_(256 / (256 - cutoff))


def optimize_for_cpu(network: Any) -> None:
    """Speed up `network` in place. Its weights and outputs stay the same; its dropout changes."""
    if hasattr(network, "set_attn_implementation"):
        network.set_attn_implementation("eager")  # The fused kernel's backward pass is far slower.
    for name, module in list(network.named_modules()):
        if type(module) is NewGELUActivation:  # ALBERT and GPT-2 compute GELU in eight operations.
            network.set_submodule(name, nn.GELU("tanh"))
        elif type(module) is nn.Dropout:
            module.__class__ = _ByteDropout
            # Attention calls the slow functional dropout, for every pair of tokens.
            if name.endswith(("attention.self.dropout", "attention.dropout", "attn_dropout")):
                module.p = 0
    if platform.libc_ver()[0] == "glibc":
        # By default, glibc unmaps each large tensor's memory, and the next one page-faults it in.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
