"""The Bi-LSTM that stacks components: Burtenshaw and Kestemont (2021), section 3.3."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from toxspans.evaluation import metrics
from toxspans.methods.ensemble import attach_scores, build_stack_features, casefold_words
from toxspans.models.labels import sigmoid
from toxspans.models.networks.word_networks import Stack
from toxspans.models.word_tokenizer import WordTokenizer
from toxspans.spans import WORD, Detection
from toxspans.text.normalization import NormalizedText
from toxspans.training.batches import Example
from toxspans.training.recipes.tagger import SpanLabelRecipe
from toxspans.training.recipes.words import WordNetworkRecipe
from toxspans.training.settings import TaskSettings
from toxspans.training.splits import Rows

_EMBEDDING_SIZE = 16


class StackRow(NamedTuple):
    """A labelled comment. `scores` has a row per normalized word and a column per component."""

    text: str
    offsets: frozenset[int]
    scores: np.ndarray


def make_detection(text: str, scores: np.ndarray) -> Detection:
    """Return the scored words of `text`, given `scores` for the words of its normalized text."""
    normalized = NormalizedText(text)
    words = normalized.map_words_to_original(attach_scores(normalized.text, scores))
    return Detection(text=text, words=words)


class StackRecipe(SpanLabelRecipe, WordNetworkRecipe):
    """Trains on `StackRow`s. `revisions` has those of each component's fold models, by name."""

    NETWORK = Stack
    RELATIVE_THRESHOLDS = metrics.RELATIVE_THRESHOLDS

    def __init__(
        self, settings: TaskSettings, train: Rows, revisions: Mapping[str, list[str]]
    ) -> None:
        # The stack runs in float32 at inference, so it is trained in float32 too.
        training = replace(settings.training, full_precision=True, base_model=None)
        super().__init__(replace(settings, training=training), train)
        self._revisions = revisions
        texts = (NormalizedText(row.text).text for row in train)
        self.tokenizer = WordTokenizer.from_texts(texts, casefold_words)

    def build_network(self) -> Any:
        return self._create_network(_EMBEDDING_SIZE, components=self._revisions)

    def encode_examples(self, rows: Rows) -> Iterator[Example]:
        for row in rows:
            normalized = NormalizedText(row.text)
            targets = [
                float(normalized.overlaps_offsets(word.start(), word.end(), row.offsets))
                for word in WORD.finditer(normalized.text)
            ]
            if targets:
                ids = self.tokenizer.convert_words_to_ids(casefold_words(normalized.text))
                features = build_stack_features(normalized.text, row.scores)
                yield Example(ids, targets, features=features.ravel().tolist())

    def decode_outputs(self, rows: Rows, outputs: Sequence[np.ndarray]) -> Iterator[Detection]:
        remaining_outputs = iter(outputs)
        for row in rows:
            logits = next(remaining_outputs) if len(row.scores) else np.zeros(0)
            yield make_detection(row.text, sigmoid(logits))
