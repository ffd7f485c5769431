"""A language model that generates comments with their spans (Katsiolis, 2020, chapter 4)."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from toxspans.datasets.labelled import SpanRow
from toxspans.errors import ToxspansError
from toxspans.models.engines.torch_engine import load_pretrained_model
from toxspans.models.source import find_model
from toxspans.models.tokenizer import load_pretrained_tokenizer
from toxspans.training.batches import Batch, Example
from toxspans.training.generation.markup import NoveltyFilter, insert_markup, parse_markup
from toxspans.training.loop import choose_mixed_dtype
from toxspans.training.recipes.recipe import FineTuningRecipe
from toxspans.training.settings import TaskSettings
from toxspans.training.splits import Rows

_MAX_NEW_TOKENS = 96
_BATCH_SIZE = 64
_MAX_ATTEMPTS_PER_COMMENT = 10


class GeneratorRecipe(FineTuningRecipe):
    """Fine-tunes a causal language model on comments with inline span markup."""

    HEAD = "ForCausalLM"

    def __init__(self, settings: TaskSettings, train: Rows) -> None:
        super().__init__(settings, train)
        self._eos_id = self.load_base_tokenizer().eos_token_id
        if self._eos_id is None:
            raise ToxspansError(
                f"{settings.training.base_model} has no end-of-sequence token: "
                "set --base-model to a causal language model such as GPT-2"
            )

    def get_config_overrides(self) -> Mapping[str, Any]:
        return {}

    def encode_examples(self, rows: Rows) -> Iterator[Example]:
        for ids in self.tokenizer.encode([text for row in rows if (text := insert_markup(row))]):
            sequence = [self._eos_id, *ids, self._eos_id][: self.max_tokens]
            yield Example(sequence, [*sequence[1:], math.nan])

    def compute_outputs(self, network: Any, batch: Batch) -> torch.Tensor:
        """Return each token's loss, because its logits have the size of the vocabulary."""
        logits = network(input_ids=batch.ids, attention_mask=batch.mask, use_cache=False).logits
        return torch.nn.functional.cross_entropy(
            logits.flatten(0, 1).float(), batch.targets.flatten().long(), reduction="none"
        ).reshape(batch.targets.shape)

    def compute_losses(self, outputs: torch.Tensor, batch: Batch) -> torch.Tensor:
        return outputs


def generate_comments(
    model: str, count: int, known_texts: Sequence[str], seed: int, device: torch.device
) -> tuple[list[SpanRow], dict[str, int]]:
    """Sample from `model` until `count` comments are well formed and copy none of `known_texts`.

    Returns:
        The comments, and the number of samples that were "kept", "copied" and "malformed".

    Raises:
        ToxspansError: Too few of the samples are usable.
    """
    rows: list[SpanRow] = []
    novelty_filter, outcomes = NoveltyFilter(known_texts), Counter[str]()
    for text in _sample_texts(model, seed, device):
        row = parse_markup(text.strip()) if text else None
        if row is None:
            outcomes["malformed"] += 1
        elif novelty_filter.admit(row.text):
            outcomes["kept"] += 1
            rows.append(row)
        else:
            outcomes["copied"] += 1
        if len(rows) == count:
            break
        if outcomes.total() >= _MAX_ATTEMPTS_PER_COMMENT * max(count, _BATCH_SIZE):
            raise ToxspansError(
                f"only {len(rows)} of {outcomes.total()} generated comments were usable "
                f"({outcomes['copied']} were copies): change --epochs, or raise --real"
            )
    return rows, dict(outcomes)


def _sample_texts(model: str, seed: int, device: torch.device) -> Iterator[str | None]:
    """Yield samples without end, with None for one that reaches the token limit."""
    source = find_model(model)
    dtype = choose_mixed_dtype(device) or torch.float32
    network = load_pretrained_model(source, "ForCausalLM", dtype=dtype)[0].to(device).eval()
    tokenizer = load_pretrained_tokenizer(source.directory)
    eos_id = tokenizer.eos_token_id
    prompt = torch.full((_BATCH_SIZE, 1), eos_id, device=device)
    torch.manual_seed(seed)
    while True:
        sequences = network.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            do_sample=True,
            top_k=50,
            max_new_tokens=min(_MAX_NEW_TOKENS, network.config.max_position_embeddings - 1),
            eos_token_id=eos_id,
            pad_token_id=eos_id,
        )
        for ids in sequences[:, 1:].tolist():
            yield tokenizer.decode(ids[: ids.index(eos_id)]) if eos_id in ids else None
