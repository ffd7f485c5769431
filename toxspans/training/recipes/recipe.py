"""The interface between the training loop and a model architecture."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
import transformers
from torch import nn

from toxspans.errors import ToxspansError, summarize_error
from toxspans.models.engines.torch_engine import get_token_limit, load_pretrained_model
from toxspans.models.source import CUSTOM_HEAD_KEY, JOINT_KEY, ModelSource, find_model
from toxspans.models.tokenizer import Tokenizer, load_pretrained_tokenizer
from toxspans.settings import replace_options
from toxspans.training.batches import Batch, Example
from toxspans.training.settings import TaskSettings
from toxspans.training.splits import Rows

LABEL = "toxic"
TOKENIZER_BATCH_SIZE = 1024


@dataclass(frozen=True)
class Evaluation:
    """A network's results on one split.

    Attributes:
        score: The selection criterion. Training keeps the weights with the highest.
        metrics: Metrics by name, and the `threshold` at which they were measured.
        precisions: The precision-recall curve.
    """

    score: float
    metrics: dict[str, float]
    precisions: list[float] = field(repr=False)


class Recipe(ABC):
    """Defines the examples, network, loss and evaluation of one architecture.

    A recipe is pickled and sent to workers, so it holds no cache paths: each worker resolves the
    base model by its name and revision.

    Args:
        settings: The task, its architecture and its hyperparameters.
        train: The training rows, from which a subclass may build a vocabulary or label set.
    """

    HAS_LSTM: ClassVar[bool] = False

    def __init__(self, settings: TaskSettings, train: Rows) -> None:
        self.settings = settings
        self.base_revision: str | None = None
        if settings.training.base_model:
            source = find_model(settings.training.base_model, weights=False)
            self.settings = replace_options(settings, {"base_model": source.name})
            self.base_revision = source.revision

    def __getstate__(self) -> dict[str, Any]:
        # Omit the values of cached properties, which each worker computes again.
        return {name: value for name, value in vars(self).items() if not hasattr(type(self), name)}

    def describe(self) -> dict[str, Any]:
        """Return the options for the model card."""
        revision = {"base_revision": self.base_revision} if self.base_revision else {}
        return self.settings.describe() | revision

    def find_base_model(self, *, weights: bool) -> ModelSource:
        """Return the base model on this machine, and download its weights only if `weights`."""
        assert self.settings.training.base_model is not None
        return find_model(self.settings.training.base_model, self.base_revision, weights=weights)

    @abstractmethod
    def encode_examples(self, rows: Rows) -> Iterator[Example]:
        """Yield the examples of `rows`, in order. A row may have none, or several."""

    def encode_training_examples(self, rows: Rows) -> Iterator[Example]:
        """Yield the examples to train on, which may include some that are not from `rows`."""
        return self.encode_examples(rows)

    @abstractmethod
    def build_network(self) -> Any:
        """Return the network with its initial weights."""

    @abstractmethod
    def get_frozen_modules(self, network: Any) -> list[nn.Module]:
        """Return the modules of `network` that are not trained."""

    def get_frozen_layers(self, network: Any) -> list[nn.Module]:
        """Return the frozen encoder layers of `network`, whose outputs the loop may cache."""
        return []

    @abstractmethod
    def save(self, network: Any, directory: Path) -> None:
        """Write `network` and its tokenizer to `directory`."""

    def compute_outputs(self, network: Any, batch: Batch) -> torch.Tensor:
        """Return the logits of `network` on `batch`, in the shape of `batch.targets`."""
        inputs = {"input_ids": batch.ids, "attention_mask": batch.mask}
        if batch.features.numel():
            inputs["features"] = batch.features
        logits: torch.Tensor = network(**inputs).logits
        return logits.float().reshape(batch.targets.shape)

    def compute_losses(self, outputs: torch.Tensor, batch: Batch) -> torch.Tensor:
        """Return the unreduced loss of each target in `batch`."""
        return nn.functional.binary_cross_entropy_with_logits(
            outputs, batch.targets, reduction="none"
        )

    def evaluate(
        self, rows: Rows, outputs: Sequence[np.ndarray], threshold: float | None
    ) -> Evaluation:
        """Score the `outputs` for `encode_examples(rows)` at `threshold`, or else at the best."""
        raise NotImplementedError

    def get_default_thresholds(self, dev: Evaluation) -> dict[str, dict[str, float]]:
        """Return the thresholds to save in the model card, by method."""
        raise NotImplementedError

    def complete_card(self, content: dict[str, Any], directory: Path, dev: Rows) -> dict[str, Any]:
        """Return the final card, from its `content` and the model in the local `directory`."""
        return content


class FineTuningRecipe(Recipe):
    """Fine-tunes a transformers model.

    Raises:
        ToxspansError: The base model does not support `HEAD` or `--frozen-layers`.
    """

    HEAD: ClassVar[str]
    """The suffix of the `AutoModel` class, such as "ForTokenClassification"."""

    def __init__(self, settings: TaskSettings, train: Rows) -> None:
        super().__init__(settings, train)
        directory = self.find_base_model(weights=False).directory
        try:
            config = transformers.AutoConfig.from_pretrained(directory, trust_remote_code=False)
            # The meta device allocates no weights, so errors surface before any expensive work.
            with torch.device("meta"):
                meta_network = getattr(transformers, f"AutoModel{self.HEAD}").from_config(config)
        except ValueError as error:
            raise ToxspansError(
                f"cannot train {settings.training.base_model}: {summarize_error(error)}"
            ) from None
        self.get_frozen_modules(meta_network)  # Validates --frozen-layers.
        self.max_tokens = get_token_limit(meta_network, self.load_base_tokenizer())

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """The base model's tokenizer, as the detection methods use it."""
        return Tokenizer(self.find_base_model(weights=False).directory)

    def load_base_tokenizer(self) -> Any:
        """Return the base model's tokenizer as a transformers object."""
        return load_pretrained_tokenizer(self.find_base_model(weights=False).directory)

    def get_config_overrides(self) -> Mapping[str, Any]:
        """Return the values that replace those of the base model's config."""
        return {"id2label": {0: LABEL}, "label2id": {LABEL: 0}}

    def build_network(self) -> Any:
        source = self.find_base_model(weights=True)
        network, missing_keys = load_pretrained_model(
            source,
            self.HEAD,
            dtype="float32",
            ignore_mismatched_sizes=True,
            **self.get_config_overrides(),
        )
        for key in (CUSTOM_HEAD_KEY, JOINT_KEY):  # These describe the head that was replaced.
            vars(network.config).pop(key, None)
        encoder_prefix = f"{network.base_model_prefix}." if self.HEAD else ""
        for key in missing_keys:
            if key.startswith(encoder_prefix) and "pooler" not in key:
                raise ToxspansError(f"the weights of {source.name} lack {key}")
        if network.config.pad_token_id is None:
            network.config.pad_token_id = getattr(network.config, "eos_token_id", None) or 0
        return network

    def get_frozen_modules(self, network: Any) -> list[nn.Module]:
        frozen_count = self.settings.training.frozen_layers
        layer_count = network.config.num_hidden_layers
        if not frozen_count:
            return []
        if frozen_count > layer_count:
            raise ToxspansError(
                f"--frozen-layers is {frozen_count}, and the model has {layer_count} layers"
            )
        # Modules are registered in execution order, so the embeddings precede the layer list.
        embedding_modules: list[nn.Module] = []
        for module in network.base_model.modules():
            if isinstance(module, nn.ModuleList) and len(module) == layer_count:
                return [*embedding_modules, *module[:frozen_count]]
            if not list(module.children()):
                embedding_modules.append(module)
        raise ToxspansError("the model's layers share their weights: --frozen-layers must be 0")

    def get_frozen_layers(self, network: Any) -> list[nn.Module]:
        frozen_count = self.settings.training.frozen_layers
        return self.get_frozen_modules(network)[-frozen_count:] if frozen_count else []

    def save(self, network: Any, directory: Path) -> None:
        network.save_pretrained(directory)
        self.load_base_tokenizer().save_pretrained(directory)
