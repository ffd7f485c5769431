"""Batches token sequences and runs them through a model's engine."""

import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from toxspans.errors import ToxspansError
from toxspans.models.engines.loader import load_engine
from toxspans.models.labels import Labels
from toxspans.models.settings import ModelSettings
from toxspans.models.source import ModelSource, find_model
from toxspans.models.tokenizer import Tokenizer
from toxspans.models.validation import MODEL_REMEDY, wrap_model_errors
from toxspans.models.word_tokenizer import WordTokenizer
from toxspans.storage.documents import DamagedFileError

type _TokenIds = tuple[int, ...]
type _Batch = tuple[Sequence[_TokenIds], tuple[int, int]]
"""The rows of a batch, and the shape to pad them to."""


class Scorer:
    """A loaded model with its tokenizer and labels. It is thread-safe.

    Args:
        settings: The model and how to run it. The attribute `settings` has the resolved values.
        threads: The maximum number of threads that run the ONNX graph.
        source: The result of `find_model` for `settings`, if the caller already has it.

    Raises:
        ToxspansError: The model cannot be loaded with `settings`.
    """

    def __init__(
        self, settings: ModelSettings, threads: int = 1, source: ModelSource | None = None
    ) -> None:
        self.source = source or find_model(settings.model, settings.revision)
        self.labels = Labels.from_config(self.source.config, settings.label, settings.activation)
        with wrap_model_errors(self.source.directory):
            loaded = load_engine(self.source, settings.device, settings.precision)
        self.tokenizer = (
            WordTokenizer.load(self.source.directory)
            if self.source.custom_network
            else Tokenizer(self.source.directory, loaded.artifact_directory)
        )
        self.max_tokens = loaded.max_tokens
        self.settings = replace(
            settings,
            model=self.source.name,
            revision=self.source.revision,
            label=self.labels.name,
            activation=self.labels.activation,
            device=loaded.device,
            precision=loaded.precision,
        )
        self._engine = loaded.engine
        self._pool = ThreadPoolExecutor(threads if loaded.engine.concurrent else 1)

    def score_texts(self, encoded: Sequence[Sequence[int]]) -> list[np.ndarray]:
        """Return the logits of each text in `encoded`: one row, or from a tagger one per token.

        Kernels round differently at different shapes, so the shape of a text's batch depends only
        on the text's length. This makes its logits independent of the other texts.
        """
        rows = [self._fit_length(ids) for ids in encoded]
        batches: list[_Batch] = []
        for width, group in itertools.groupby(_sort_unique(rows), self._get_padded_length):
            row_count = max(1, self._engine.batch_tokens // width)
            for batch in itertools.batched(group, row_count, strict=False):
                batches.append((batch, (row_count, width)))
        return self._run_batches(batches, rows)

    def score_variants(self, encoded: Sequence[Sequence[int]]) -> list[np.ndarray]:
        """Like `score_texts`, for variants of one text, which are batched with minimal padding."""
        rows = [self._fit_length(ids) for ids in encoded]
        return self._run_batches(list(self._split_evenly(_sort_unique(rows))), rows)

    def _fit_length(self, ids: Sequence[int]) -> _TokenIds:
        # Callers split texts into windows, but erasing part of a word can add a token or two.
        if len(ids) > self.max_tokens:
            return (*ids[: self.max_tokens - 1], ids[-1])
        return tuple(ids) or (0,)  # Without special tokens, an empty text has no tokens at all.

    def _get_padded_length(self, ids: _TokenIds) -> int:
        return min(-(-len(ids) // 16) * 16, self.max_tokens)

    def _split_evenly(self, rows: list[_TokenIds]) -> Iterator[_Batch]:
        # Token counts are equal, because a small last batch would read all weights for few tokens.
        ends = np.cumsum([len(ids) for ids in rows])
        batch_count = -(-ends[-1] // self._engine.batch_tokens)
        batch_indices = (ends - 1) * batch_count // ends[-1]
        for _, row_indices in itertools.groupby(range(len(rows)), batch_indices.__getitem__):
            batch = [rows[index] for index in row_indices]
            yield batch, (len(batch), len(batch[-1]))

    def _run_batches(self, batches: list[_Batch], rows: list[_TokenIds]) -> list[np.ndarray]:
        with wrap_model_errors(self.source.directory, "run"):
            results = list(
                self._pool.map(lambda batch: self._engine.compute_logits(*batch), batches)
            )
        logits_by_ids: dict[_TokenIds, np.ndarray] = {}
        for (batch, _), logits in zip(batches, results, strict=True):
            self._validate_logits(np.concatenate(logits))
            logits_by_ids.update(zip(batch, logits, strict=True))
        return [logits_by_ids[ids] for ids in rows]

    def _validate_logits(self, logits: np.ndarray) -> None:
        precision, label_count = self.settings.precision, len(self.labels.names)
        if logits.shape[-1] != label_count:
            reason = f"it has {logits.shape[-1]} outputs for {label_count} labels"
        elif np.isfinite(logits).all():
            return
        elif precision == "float32":
            reason = "its outputs are not finite"
        else:
            raise ToxspansError(f"the model overflows in {precision}: try --precision float32")
        raise DamagedFileError(self.source.directory, reason, MODEL_REMEDY)


def _sort_unique(rows: list[_TokenIds]) -> list[_TokenIds]:
    """Return the distinct `rows`, shortest first."""
    return sorted(dict.fromkeys(rows), key=len)
