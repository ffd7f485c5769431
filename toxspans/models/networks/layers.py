"""The layers of the custom networks. Padding is always on the right."""

from itertools import pairwise
from typing import Any

import torch
from torch import nn

_PRIOR_LOG_ODDS = -2.5
"""About one word in twelve of a toxic comment is in a toxic span."""


class BidirectionalLstm(nn.Module):
    """Two unidirectional LSTMs: a bidirectional one needs packed input, which is slow on CPUs."""

    def __init__(self, input_size: int, hidden_size: int, layer_count: int) -> None:
        super().__init__()
        input_sizes = [input_size] + [2 * hidden_size] * (layer_count - 1)
        # These attribute names are keys in saved weights.
        self.onward, self.backward = (
            nn.ModuleList(nn.LSTM(size, hidden_size, batch_first=True) for size in input_sizes)
            for _ in range(2)
        )

    def forward(self, states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """Return each token's forward state, concatenated with its backward state."""
        last_index = mask.sum(1, keepdim=True) - 1
        rows = torch.arange(len(mask), device=mask.device)[:, None]
        reversal = rows, (last_index - torch.arange(mask.shape[1], device=mask.device)).clamp(min=0)
        for forward_lstm, backward_lstm in zip(self.onward, self.backward, strict=True):
            forward_states = forward_lstm(states)[0]
            states = torch.cat([forward_states, backward_lstm(states[reversal])[0][reversal]], 2)
        return states


class TokenHead(nn.Sequential):
    """Maps a token's state to one logit. `config` has `head_layers`, `head_size` and `dropout`."""

    def __init__(self, input_size: int, config: Any) -> None:
        sizes = [input_size] + [config.head_size] * (config.head_layers - 1)
        layers: list[nn.Module] = [nn.Dropout(config.dropout)]
        for in_features, out_features in pairwise(sizes):
            layers += [hidden := nn.Linear(in_features, out_features), nn.GELU()]
            # With the default initialization, gradients are too small for fine-tuning rates.
            nn.init.kaiming_normal_(hidden.weight)
        super().__init__(*layers, output := nn.Linear(sizes[-1], 1))
        nn.init.constant_(output.bias, _PRIOR_LOG_ODDS)


class ContextHead(nn.Module):
    """Scores a token from the `config.context` tokens before it and after it.

    One LSTM reads both sides, each towards the token and through a separate projection.
    """

    def __init__(self, input_size: int, config: Any) -> None:
        super().__init__()
        self._radius, size = config.context, config.hidden_size
        self.project = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(input_size, 2 * size))
        self.lstm = nn.LSTM(size, size, config.lstm_layers, batch_first=True)
        self.head = TokenHead(2 * size, config)

    def forward(self, states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """Return the logit of each token, with config (texts, tokens, 1)."""
        radius, width = self._radius, mask.shape[1]
        projected = self.project(states) * mask[..., None]
        before, after = nn.functional.pad(projected, (0, 0, radius, radius)).chunk(2, 2)
        centers = torch.arange(width, device=mask.device)[:, None] + radius
        distances = torch.arange(radius, -1, -1, device=mask.device)
        windows = torch.stack([before[:, centers - distances], after[:, centers + distances]], 2)
        final_states = self.lstm(windows.flatten(0, 2))[0][:, -1]
        logits: torch.Tensor = self.head(final_states.reshape(*mask.shape, -1))
        return logits
