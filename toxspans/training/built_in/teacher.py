"""The teacher's training examples, and the table of its labels.

The table holds a hash of each text and no text, so it can be shared without the data sets.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from toxspans.datasets.probabilities import make_text_key
from toxspans.methods.token_windows import split_token_windows
from toxspans.models.labels import sigmoid
from toxspans.models.scorer import Scorer
from toxspans.models.tokenizer import TokenizedText
from toxspans.spans import WORD
from toxspans.text.normalization import NormalizedText
from toxspans.training.built_in.corpus import SOURCE_OUTPUTS, Corpus
from toxspans.training.distil.example import DistillationExample
from toxspans.training.distil.model_written import TYPES

LOGIT_STEP = 0.125
"""Comment logits are stored as multiples of this."""
WORD_STEP = 0.02
"""Word probabilities are stored as multiples of this."""
_WORD_OUTPUTS = ("toxic", *TYPES)
_WORD_FIELDS = {"start": pa.uint16(), "length": pa.uint16()} | dict.fromkeys(
    _WORD_OUTPUTS, pa.uint8()
)
LABEL_SCHEMA = pa.schema(
    {"key": pa.binary(8)}
    | dict.fromkeys((*SOURCE_OUTPUTS, *TYPES), pa.int8())
    | {"words": pa.list_(pa.struct(_WORD_FIELDS))}
)
_MODEL_WRITTEN_REPEATS = 3
_MIN_COMMENT_PROBABILITY = 0.3
"""Below this on every output, a comment's words are not stored."""
_MIN_WORD_PROBABILITY = 0.04


def make_teacher_examples(
    corpus: Corpus, written: Sequence[DistillationExample]
) -> list[DistillationExample]:
    """Return the examples of `corpus`, and the `written` ones with a score for every output."""
    rescored = [
        replace(
            example,
            toxicity=math.nan,
            scores={**example.scores, **dict.fromkeys(SOURCE_OUTPUTS, example.toxicity)},
        )
        for example in written
    ]
    return corpus.labelled + rescored * _MODEL_WRITTEN_REPEATS


def label_texts(teacher: Scorer, texts: Sequence[str]) -> pa.Table:
    """Return the scores of `teacher` for each of `texts` and its words, in LABEL_SCHEMA."""
    normalized = [NormalizedText(text) for text in texts]
    windows = split_token_windows(
        teacher.tokenizer, [text.text for text in normalized], teacher.max_tokens
    )
    outputs = iter(teacher.score_texts([window.ids for parts in windows for window in parts]))
    names = teacher.labels.names
    word_indices = list(map(names.index, _WORD_OUTPUTS))
    rows = []
    for text, normalized_text, parts in zip(texts, normalized, windows, strict=True):
        logits = [next(outputs) for _ in parts]
        comment_logits = np.max([window_logits[0] for window_logits in logits], axis=0)[1:]
        words = []
        if sigmoid(comment_logits.max()) >= _MIN_COMMENT_PROBABILITY:
            probabilities = sigmoid(np.concatenate(logits)[:, word_indices])
            words = list(_label_words(normalized_text, parts, probabilities))
        steps = np.rint(comment_logits / LOGIT_STEP).clip(-64, 64).astype(int).tolist()
        rows.append(
            {"key": make_text_key(text), "words": words, **dict(zip(names[1:], steps, strict=True))}
        )
    return pa.Table.from_pylist(rows, LABEL_SCHEMA)


def _label_words(
    text: NormalizedText, windows: Sequence[TokenizedText], probabilities: np.ndarray
) -> Iterator[tuple[int, ...]]:
    starts, ends = np.array([pair for window in windows for pair in window.ranges]).T
    for word in WORD.finditer(text.text):
        is_inside = (ends > word.start()) & (starts < word.end()) & (starts < ends)
        if (
            is_inside.any()
            and (means := probabilities[is_inside].mean(0))[0] >= _MIN_WORD_PROBABILITY
        ):
            characters = text.get_original_range(*word.span())
            yield (
                characters.start,
                len(characters),
                *np.rint(means / WORD_STEP).astype(int).tolist(),
            )
