"""The student's training examples: the teacher's labels, and augmented copies."""

import random
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from toxspans.models.labels import sigmoid
from toxspans.training.built_in.corpus import SOURCE_OUTPUTS
from toxspans.training.built_in.teacher import LOGIT_STEP, WORD_STEP
from toxspans.training.distil.example import DistillationExample, SoftLabel
from toxspans.training.distil.model_written import TYPES
from toxspans.training.distil.obfuscation import obfuscate_example

_MIN_TOXICITY_FOR_WORDS = 0.35
"""Words are learned on toxic comments only. Otherwise implicit hate would get no span."""
_TYPE_WEIGHTS = np.array([2.5, 1.0, 0.7, 1.3, 1.5])
"""Scales each of TYPES on a word. Raters call most spans insults, which would hide rarer types."""
_MODEL_WRITTEN_REPEATS = 5
_MODEL_WRITTEN_SHARE = 0.3
"""Of the comments that are copied."""
_OBFUSCATED_RATIO = 0.2
_JOINED_RATIO = 0.25
"""Copies per comment."""
_MAX_PART_CHARACTERS = 200
_MAX_JOINED_CHARACTERS = 950
"""About one window of the tagger."""
_SENTENCE_BOUNDARY = re.compile(r"(?<=[.!?\n])\s|\Z|\A")


def combine_scores(scores: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return one toxicity from the teacher's `scores`.

    CivilCom's scale is the base. Hate and threats count alone, because its raters miss many.
    """
    civil = scores["civil"]
    severe = 0.95 * np.maximum(scores["identity_attack"], scores["threat"])
    return np.asarray(np.maximum.reduce([civil, severe, (civil + scores["wiki"]) / 2]))


def read_teacher_labels(table: pa.Table) -> Iterator[DistillationExample]:
    """Convert rows of the teacher's labels, with a `text` column added, to examples."""
    scores = {
        name: sigmoid(table[name].to_numpy() * LOGIT_STEP) for name in (*SOURCE_OUTPUTS, *TYPES)
    }
    toxicities = combine_scores(scores).tolist()
    for index, row in enumerate(table.select(["text", "words"]).to_pylist()):
        type_scores = {name: float(scores[name][index]) for name in TYPES}
        spans = None
        if toxicities[index] >= _MIN_TOXICITY_FOR_WORDS and row["words"]:
            spans = tuple(label for word in row["words"] for label in _split_by_type(word))
        yield DistillationExample(row["text"], toxicities[index], spans, scores=type_scores)


def _split_by_type(word: Mapping[str, Any]) -> Iterator[SoftLabel]:
    shares = (np.array([word[name] for name in TYPES]) + 0.01) * _TYPE_WEIGHTS
    probabilities = word["toxic"] * WORD_STEP * shares / shares.sum()
    for name, probability in zip(TYPES, probabilities.tolist(), strict=True):
        yield SoftLabel(word["start"], word["start"] + word["length"], probability, name)


class _Sampler:
    """Draws toxic and harmless examples, with a fixed share of model-written ones."""

    def __init__(
        self, sources: Sequence[Sequence[DistillationExample]], rng: random.Random
    ) -> None:
        self._rng = rng
        self._toxic = [
            [
                item
                for item in source
                if item.toxicity >= 0.5 and item.spans and len(item.text) <= _MAX_PART_CHARACTERS
            ]
            for source in sources
        ]
        self._harmless = [[item for item in source if item.toxicity < 0.2] for source in sources]

    def draw(self, *, toxic: bool) -> DistillationExample:
        public, written = self._toxic if toxic else self._harmless
        is_written = self._rng.random() < _MODEL_WRITTEN_SHARE
        return self._rng.choice((written if is_written else public) or public + written)


def make_student_examples(
    public: Sequence[DistillationExample],
    written: Sequence[DistillationExample],
    share: float,
    seed: int,
    joined_ratio: float = _JOINED_RATIO,
) -> list[DistillationExample]:
    """Return the `public` and the model-`written` examples, with obfuscated and joined copies.

    `share` is the fraction of the corpus that `public` is, and `seed` seeds the copies.
    `joined_ratio` is the number of joined copies per public example.
    """
    rng = random.Random(seed)
    sampler = _Sampler([public, written], rng)
    examples = [
        *public,
        *rng.choices(written, k=round(_MODEL_WRITTEN_REPEATS * share * len(written))),
    ]
    for _ in range(round(_OBFUSCATED_RATIO * len(public))):
        examples.append(obfuscate_example(sampler.draw(toxic=rng.random() < 0.6), rng))
    for _ in range(round(joined_ratio * len(public))):
        toxic_count = rng.choices((0, 1, 2, 3), (35, 48, 14, 3))[0]
        harmless_count = rng.choice((1, 1, 2, 3, 5, 9)) + (toxic_count == 0) - (toxic_count > 1)
        harmless = [sampler.draw(toxic=False) for _ in range(harmless_count)]
        toxic = [sampler.draw(toxic=True) for _ in range(toxic_count)]
        examples.append(join_examples(harmless, toxic, rng))
    return examples


def join_examples(
    harmless: Sequence[DistillationExample],
    toxic: Sequence[DistillationExample],
    rng: random.Random,
) -> DistillationExample:
    """Insert `toxic` examples between sentences of the `harmless` ones, at random.

    Each score is the maximum over the parts, or NaN if one is unknown. That teaches the model to
    find a sentence anywhere in a long comment, score types independently, and mark every phrase.
    """
    max_length = _MAX_JOINED_CHARACTERS - sum(len(example.text) for example in toxic)
    background = rng.choice("  \n").join(example.text for example in harmless)[:max_length]
    boundaries = [match.start() for match in _SENTENCE_BOUNDARY.finditer(background)]
    text, spans, end = "", list[SoftLabel](), 0
    for example, offset in zip(toxic, sorted(rng.choices(boundaries, k=len(toxic))), strict=True):
        prefix = (text + background[end:offset] + " ").lstrip()
        suffix = rng.choice((". ", ". ", ", ", " ", "\n")) if example.text[-1].isalnum() else " "
        inserted = example.surround(prefix, suffix)
        text, end = inserted.text, offset
        spans += inserted.spans or ()
    parts = [*harmless, *toxic]
    return replace(
        parts[0],
        text=text + background[end:],
        toxicity=max(example.toxicity for example in parts),
        spans=tuple(spans) or None,
        scores={name: float(np.max([item.scores[name] for item in parts])) for name in TYPES},
    )
