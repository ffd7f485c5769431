"""Trains the word list, the SVM and the spaCy tagger."""

import itertools
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from toxspans.detector import Detector
from toxspans.evaluation.metrics import tune_thresholds
from toxspans.methods.baselines import spacy_tagger, svm
from toxspans.models import arrays, card
from toxspans.settings import flatten_settings
from toxspans.spans import WORD
from toxspans.storage.location import Location
from toxspans.text.languages import detect_dataset_languages
from toxspans.text.normalization import NormalizedText
from toxspans.training.settings import BaselineSettings
from toxspans.training.splits import Rows

_SPACY_DROPOUT = 0.3
_SPACY_BATCH_SIZE = 32


def _label_words(rows: Rows) -> Iterator[tuple[list[str], list[bool]]]:
    """Yield each row's words, and whether each word overlaps a gold span."""
    for row in rows:
        normalized = NormalizedText(row.text)
        matches = list(WORD.finditer(normalized.text))
        labels = [
            normalized.overlaps_offsets(match.start(), match.end(), row.offsets)
            for match in matches
        ]
        yield [match[0] for match in matches], labels


def _train_lexicon(rows: Rows, settings: BaselineSettings, directory: Path) -> None:
    total_counts, toxic_counts = Counter[str](), Counter[str]()
    for words, labels in _label_words(rows):
        total_counts.update(map(str.casefold, words))
        toxic_counts.update(map(str.casefold, itertools.compress(words, labels)))
    if settings.drop_stop_words:
        from spacy.lang.en.stop_words import STOP_WORDS

        for word in STOP_WORDS:
            del toxic_counts[word]
    scores = {
        word: count / (total_counts[word] + settings.smoothing)
        for word, count in toxic_counts.items()
    }
    ranked_words = sorted(scores, key=scores.__getitem__, reverse=True)
    weights = {"scores": np.array([scores[word] for word in ranked_words])}
    arrays.save_arrays(directory, "lexicon", weights, words=ranked_words)


def _train_svm(rows: Rows, settings: BaselineSettings, directory: Path) -> None:
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import LinearSVC

    comments = list(_label_words(rows))
    word_terms = [terms for words, _ in comments for terms in svm.hash_features(words)]
    targets = np.array([label for _, labels in comments for label in labels])
    frequencies = np.bincount(
        [term for terms in word_terms for term in set(terms)], minlength=svm.FEATURE_COUNT
    )
    idf = (np.log((1 + len(word_terms)) / (1 + frequencies)) + 1).astype(np.float32)
    vectors = svm.compute_tf_idf(word_terms, idf)
    classifier = LinearSVC(C=settings.svm_c, class_weight="balanced", dual=False, tol=1e-3)
    margins = classifier.fit(vectors, targets).decision_function(vectors)
    # Platt scaling turns margins into log odds. It is linear, so it folds into the coefficients.
    calibrator = LogisticRegression().fit(margins[:, None], targets)
    slope = calibrator.coef_.item()
    weights = {"idf": idf, "coefficients": (slope * classifier.coef_[0]).astype(np.float32)}
    bias = slope * classifier.intercept_.item() + calibrator.intercept_.item()
    arrays.save_arrays(directory, "svm", weights, bias=bias)


def _train_spacy(rows: Rows, settings: BaselineSettings, directory: Path) -> None:
    from spacy.training import Example
    from thinc.api import fix_random_seed

    fix_random_seed(settings.seed)
    pipeline, examples = spacy_tagger.build_pipeline(), []
    for row in rows:
        normalized = NormalizedText(row.text)
        document, token_ranges = spacy_tagger.build_document(pipeline, normalized.text)
        # Each toxic token is an entity of its own: the recognizer is poor at long entities, and
        # the decoder joins adjacent words anyway.
        tags = [
            f"U-{spacy_tagger.ENTITY_LABEL}"
            if normalized.overlaps_offsets(*bounds, row.offsets)
            else "O"
            for bounds in token_ranges
        ]
        if tags:
            examples.append(Example.from_dict(document, {"entities": tags}))
    optimizer, rng = pipeline.initialize(lambda: examples), random.Random(settings.seed)
    for _ in range(settings.epochs):
        rng.shuffle(examples)
        for batch in itertools.batched(examples, _SPACY_BATCH_SIZE, strict=False):
            pipeline.update(list(batch), drop=_SPACY_DROPOUT, sgd=optimizer)
    weights = pipeline.get_pipe("ner").to_bytes(exclude=["vocab"])
    arrays.save_arrays(directory, "spacy", {"ner": np.frombuffer(weights, np.uint8)})


_TRAINERS = {"lexicon": _train_lexicon, "svm": _train_svm, "spacy": _train_spacy}


def train_baseline(settings: BaselineSettings, train: Rows, dev: Rows, directory: Path) -> None:
    """Train on `train`, and write the model to `directory` with the best threshold on `dev`."""
    method = settings.method
    _TRAINERS[method](train, settings, directory)
    detections = Detector(model=directory, min_toxicity=0).detect(row.text for row in dev)
    metrics = tune_thresholds(detections, [row.offsets for row in dev])
    languages = detect_dataset_languages([row.text for row in train])
    content = card.build_card(method, flatten_settings(settings), languages) | {
        "training": {"comments": len(train)},
        "dev": {"comments": len(dev), **metrics},
        "thresholds": {"toxic": {method: {"threshold": metrics["threshold"]}}},
    }
    card.write_card(Location.parse(directory), content)
