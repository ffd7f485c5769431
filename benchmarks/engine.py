"""Compares the optimized engine with transformers in float32."""

import random
import re
from pathlib import Path

import numpy as np

from benchmarks.common import MODEL, Metrics, run_parts, time_call
from benchmarks.data import read_civilcom, sample_held_out_texts
from benchmarks.reference_model import ReferenceModel
from toxspans.detector import count_available_cpus
from toxspans.models.classifier import Classifier
from toxspans.models.labels import sigmoid
from toxspans.models.settings import ModelSettings

_VARIANT_COUNT = 25


def _make_variants(texts: list[str]) -> list[str]:
    """Return each of `texts`, and variants of it with up to two thirds of the words deleted."""
    rng = random.Random(0)

    def delete_words(text: str, share: float) -> str:
        return re.sub(r"\w+", lambda word: "" if rng.random() < share else word[0], text)

    shares = [index / _VARIANT_COUNT * 2 / 3 for index in range(_VARIANT_COUNT)]
    return [delete_words(text, share) for text in texts for share in shares]


def measure_engine(data_directory: Path, temp_directory: Path) -> Metrics:
    """Return the engine's error in probability, and the tokens per second of both."""
    comments = read_civilcom(data_directory, "test")["text"]
    samples = {
        "held_out_with_deletions": _make_variants(sample_held_out_texts(data_directory)),
        "civilcom": list(comments.sample(300, random_state=0)),
    }
    reference = ReferenceModel()
    classifier = Classifier(ModelSettings(model=MODEL), count_available_cpus())
    metrics: Metrics = {"precision": classifier.settings.precision}
    for name, texts in samples.items():
        texts.sort(key=len)  # This minimizes the reference model's padding.
        token_count = sum(map(len, classifier.tokenizer.encode(texts)))
        expected, reference_seconds = time_call(reference.predict, texts)
        log_odds, seconds = time_call(classifier.compute_log_odds, texts)
        errors = np.abs(sigmoid(log_odds) - expected[:, 0])
        metrics[name] = {
            "texts": len(texts),
            "mean_error": float(errors.mean()),
            "worst_error": float(errors.max()),
            "plain_tokens_per_second": round(token_count / reference_seconds),
            "tuned_tokens_per_second": round(token_count / seconds),
        }
    return metrics


if __name__ == "__main__":
    run_parts(__doc__, measure_engine)
