"""Builds the training set that fine-tunes a joint model: the user's corrections, and replay.

A replay example is a text without labels. Its targets are the base model's own outputs, which
prevents catastrophic forgetting (Li and Hoiem, 2016, "Learning without Forgetting").
"""

import math
import random
import re
from collections.abc import Sequence
from dataclasses import replace

from toxspans.detector import Detector
from toxspans.severity import TOXIC_THRESHOLD
from toxspans.training.distil.example import DistillationExample, SoftLabel
from toxspans.training.distil.model_written import read_model_written

REPLAY_COUNT = 3000
"""The minimum number of single texts. With more corrections than this, there are as many."""
_JOINED_SHARE = 0.07
_MAX_JOINED_TEXTS = 12
_PARTNER_SHARE = 0.2
_REPEATED_CHARACTERS = 120_000
"""Corrections are repeated until they total this length or `_REPEATED_COUNT` examples."""
_REPEATED_COUNT = 1600
_MAX_REPEATS = 40
_UNCHANGED_COPY_INTERVAL = 4
_SENTENCE = re.compile(r"[^.!?\n]+[.!?]*")


def sample_replay_texts(correction_count: int, rng: random.Random) -> list[DistillationExample]:
    """Return model-written training examples, in random order."""
    examples = read_model_written("train")
    return rng.sample(examples, min(len(examples), max(REPLAY_COUNT, correction_count)))


def make_replay(
    corrections: Sequence[DistillationExample],
    pool: Sequence[DistillationExample],
    rng: random.Random,
) -> list[DistillationExample]:
    """Return unlabelled examples: `pool`, longer texts joined from it, and in-domain negatives.

    A negative is one of `corrections` without its marked characters, or without the sentences that
    have them. Otherwise the model would learn that the topics of the user's comments are toxic.
    """
    texts = [example.text for example in pool]
    harmless_texts = [example.text for example in pool if example.spans is None]
    for _ in range(round(_JOINED_SHARE * len(pool))):
        parts = rng.choices(harmless_texts, k=rng.randrange(1, _MAX_JOINED_TEXTS))
        parts.insert(rng.randint(0, len(parts)), rng.choice(pool).text)
        texts.append(". ".join(parts))
    marked = [example for example in corrections if example.offsets]
    negatives = [*map(_delete_spans, marked), *map(_delete_marked_sentences, marked)]
    texts += negatives * math.ceil(_count_repeats(corrections) / 2)
    return [DistillationExample(text) for text in texts if text]


def repeat_corrections(
    corrections: Sequence[DistillationExample],
    pool: Sequence[DistillationExample],
    base_detector: Detector,
    rng: random.Random,
) -> list[DistillationExample]:
    """Return `corrections` and copies of them, most joined to a text of `pool`.

    The varied context makes a correction generalize. A harmless correction is also joined to toxic
    texts, or its words would be learned as a signal that the whole comment is harmless.
    """
    partners = []
    candidates = pool[: math.ceil(_PARTNER_SHARE * len(pool))]
    detections = base_detector.stream(example.text for example in candidates)
    for example, detection in zip(candidates, detections, strict=True):
        if bool(detection.spans) == bool(example.spans):
            spans = tuple(SoftLabel(span.start, span.end, 1) for span in detection.spans)
            partners.append(DistillationExample(example.text, float(bool(spans)), spans))
    harmless_partners = [partner for partner in partners if not partner.spans]
    examples = list(corrections)
    for repeat_index in range(1, _count_repeats(corrections)):
        for example in corrections:
            choices = partners if example.spans == () else harmless_partners
            # Batches are grouped by length, so identical copies would share a few steps.
            if repeat_index % _UNCHANGED_COPY_INTERVAL and choices:
                examples.append(_join_examples(example, rng.choice(choices), rng))
            else:
                examples.append(example)
    return examples


def _count_repeats(corrections: Sequence[DistillationExample]) -> int:
    character_count = sum(len(example.text) for example in corrections)
    limits = _REPEATED_CHARACTERS / max(character_count, 1), _REPEATED_COUNT / len(corrections)
    return math.ceil(min(*limits, _MAX_REPEATS))


def _delete_spans(example: DistillationExample) -> str:
    characters = (char for offset, char in enumerate(example.text) if offset not in example.offsets)
    return " ".join("".join(characters).split())


def _delete_marked_sentences(example: DistillationExample) -> str:
    return " ".join(
        sentence[0].strip()
        for sentence in _SENTENCE.finditer(example.text)
        if example.offsets.isdisjoint(range(*sentence.span()))
    )


def _join_examples(
    correction: DistillationExample, partner: DistillationExample, rng: random.Random
) -> DistillationExample:
    first, second = rng.sample((correction, partner), 2)
    joined = second.surround(first.text + rng.choice((" ", ". ", ", ")))
    spans = None if correction.spans is None else (*(first.spans or ()), *(joined.spans or ()))
    toxicity = partner.toxicity if partner.toxicity >= TOXIC_THRESHOLD else correction.toxicity
    return replace(correction, text=joined.text, toxicity=toxicity, spans=spans)
