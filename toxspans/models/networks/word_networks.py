"""Networks on word embeddings, with the call and save interface of transformers models."""

import json
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from toxspans.models.arrays import WEIGHTS_FILE
from toxspans.models.networks.layers import BidirectionalLstm, ContextHead, TokenHead
from toxspans.models.source import ModelSource
from toxspans.models.validation import wrap_model_errors

_DENSE_SIZE = 128
_PROBABILITY_EPSILON = 1e-3
"""Stored probabilities have three decimals."""


def save_weights(network: nn.Module, file: Path) -> None:
    """Write the state of `network` to the safetensors `file`."""
    # On CUDA an LSTM's weights share one buffer, which safetensors rejects.
    save_file({key: tensor.cpu().clone() for key, tensor in network.state_dict().items()}, file)


class WordNetwork(nn.Module):
    """A network with an embedding table. `config` is the content of its config.json."""

    def __init__(self, **config: Any) -> None:
        super().__init__()
        self.config = SimpleNamespace(**config)
        self.embeddings = nn.Embedding(self.config.vocab_size, self.config.embedding_size)

    def save_pretrained(self, directory: Path) -> None:
        """Write the config and the weights to `directory`."""
        (directory / "config.json").write_text(json.dumps(vars(self.config), indent=2) + "\n")
        save_weights(self, directory / WEIGHTS_FILE)

    @classmethod
    def load(cls, source: ModelSource) -> Self:
        """Return the network of `source` in evaluation mode, or raise `ToxspansError`."""
        with wrap_model_errors(source.directory):
            network = cls(**source.config)
            network.load_state_dict(load_file(source.directory / WEIGHTS_FILE))
        return network.eval()


class BiLstm(WordNetwork):
    """The classifier of Katsiolis (2020), section 2.1.3."""

    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        self.lstm = BidirectionalLstm(
            self.config.embedding_size, self.config.hidden_size, self.config.lstm_layers
        )
        self.head = nn.Sequential(
            nn.Dropout(self.config.dropout),
            nn.Linear(2 * self.config.hidden_size, _DENSE_SIZE),
            nn.Tanh(),
            nn.Linear(_DENSE_SIZE, 1),
        )

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> SimpleNamespace:
        states = self.lstm(self.embeddings(input_ids), attention_mask)
        if self.config.pooling == "max":
            pooled = states.masked_fill(attention_mask[..., None] == 0, -1).max(1).values
        else:
            forward_states, backward_states = states.chunk(2, 2)
            rows = torch.arange(len(states), device=states.device)
            pooled = torch.cat(
                [forward_states[rows, attention_mask.sum(1) - 1], backward_states[:, 0]], 1
            )
        return SimpleNamespace(logits=self.head(pooled))


class Siamese(WordNetwork):
    """The word model on word vectors of Burtenshaw and Kestemont (2021), section 3.2.2."""

    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        self.head = ContextHead(self.config.embedding_size, self.config)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> SimpleNamespace:
        return SimpleNamespace(logits=self.head(self.embeddings(input_ids), attention_mask))


class Stack(WordNetwork):
    """The stacking model of Burtenshaw and Kestemont (2021), section 3.3.

    It learns a correction to the mean of its components' log odds.
    """

    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        nn.init.zeros_(self.embeddings.weight)  # A rare word then adds no noise.
        self.dropout = nn.Dropout(self.config.dropout)
        input_size = self.config.embedding_size + 2 * len(self.config.components) + 1
        self.lstm = BidirectionalLstm(input_size, self.config.hidden_size, self.config.lstm_layers)
        self.head = TokenHead(2 * self.config.hidden_size, self.config)
        for parameter in self.head[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, features: torch.Tensor
    ) -> SimpleNamespace:
        """Return each word's logit.

        A word's `features` are whether it is separated from the previous word, then the
        probability from each component.
        """
        log_odds = features[..., 1:].logit(_PROBABILITY_EPSILON)
        inputs = torch.cat([self.dropout(self.embeddings(input_ids)), features, log_odds / 4], 2)
        correction = self.head(self.lstm(inputs, attention_mask))
        return SimpleNamespace(logits=log_odds.mean(2, keepdim=True) + correction)
