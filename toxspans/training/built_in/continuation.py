"""Continues training a joint model without a teacher, which takes minutes on a CPU.

The targets are the base model's own outputs, corrected by the raters' labels. The outputs preserve
what it has learned, so a small sample of the corpus is enough.
"""

import math
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from toxspans.detector import Detector
from toxspans.severity import TOXIC_THRESHOLD
from toxspans.spans import Detection
from toxspans.training.built_in.corpus import Corpus
from toxspans.training.built_in.student import make_student_examples
from toxspans.training.distil.example import DistillationExample, SoftLabel
from toxspans.training.distil.model_written import TYPES

_SAMPLE_SIZES = {
    "civilann": 8000,
    "civilcom": 6000,
    "threat": 1000,
    "identity_attack": 13_000,
    "not_hateful": 10_000,
    "abusive": 3000,
    "harmless": 5000,
    "unlabelled": 8000,
}
"""The maximum number of comments in each stratum."""
_MAX_CHARACTERS = {"civilann": 600, "civilcom": 400}
_MAX_OTHER_CHARACTERS = 160
_SEVERE_TYPES = ("threat", "identity_attack")
_SEVERE_TOXICITY = 0.9
_RATING_WEIGHTS = {"civil": 0.3, "abuse": 0.45, "wiki": 0.45}
"""The weight of each kind of rating in the toxicity target. The rest is the base model's."""
_JOINED_RATIO = 0.07


def sample_corpus(corpus: Corpus, seed: int) -> list[DistillationExample]:
    """Return a shuffled, stratified sample of short comments, favouring those of higher weight."""
    rng, strata = random.Random(seed), defaultdict(list)
    for example in (*corpus.labelled, *map(DistillationExample, corpus.unlabelled)):
        stratum = _get_stratum(example)
        if len(example.text) <= _MAX_CHARACTERS.get(stratum, _MAX_OTHER_CHARACTERS):
            strata[stratum].append(example)
    sample = []
    for stratum, examples in strata.items():
        # Weighted sampling without replacement (Efraimidis and Spirakis, 2006).
        examples.sort(key=lambda example: rng.expovariate(example.weight**2))
        sample += examples[: _SAMPLE_SIZES[stratum]]
    rng.shuffle(sample)
    return sample


def _get_stratum(example: DistillationExample) -> str:
    if not example.scores:
        return "unlabelled"
    if "civil" in example.scores:
        return "civilann" if example.spans else "civilcom"
    if severe_type := _get_severe_type(example):
        return severe_type
    if not example.scores.keys() & _RATING_WEIGHTS:
        return "not_hateful"
    return "abusive" if max(example.scores.values()) >= TOXIC_THRESHOLD else "harmless"


def _get_severe_type(example: DistillationExample) -> str | None:
    rated = (name for name in _SEVERE_TYPES if example.scores.get(name, 0) >= TOXIC_THRESHOLD)
    return next(rated, None)


def make_continuation_examples(
    base_model: str,
    sample: Sequence[DistillationExample],
    written: Sequence[DistillationExample],
    share: float,
    seed: int,
) -> list[DistillationExample]:
    """Label `sample` with the joint `base_model`, and return `make_student_examples` of it."""
    detector = Detector(model=base_model, device="cpu", threads=1, min_toxicity=TOXIC_THRESHOLD)
    detections = detector.detect(example.text for example in sample)
    public = list(map(correct_detection, sample, detections, strict=True))
    return make_student_examples(public, written, share, seed, _JOINED_RATIO)


def correct_detection(example: DistillationExample, detection: Detection) -> DistillationExample:
    """Combine the raters' labels in `example` with the base model's `detection` of its text."""
    toxicity = detection.toxicity or 0
    for name, weight in _RATING_WEIGHTS.items():
        toxicity += weight * (example.scores.get(name, toxicity) - toxicity)
    scores = {name: (detection.labels or {}).get(name, math.nan) for name in TYPES}
    if severe_type := _get_severe_type(example):
        toxicity = max(toxicity, _SEVERE_TOXICITY * max(example.scores[severe_type], 0.8))
        scores = dict.fromkeys(TYPES, math.nan)  # The base model's types are unreliable here.
    scores |= {name: example.scores[name] for name in TYPES if name in example.scores}
    spans = example.spans
    if spans is None and detection.words and toxicity >= TOXIC_THRESHOLD:
        spans = tuple(
            SoftLabel(word.start, word.end, word.score, severe_type or word.type)
            for word in detection.words
        )
    weight = example.weight if _get_stratum(example) == "civilann" else 1
    return replace(example, toxicity=toxicity, spans=spans, scores=scores, weight=weight)
