"""Reads the public data sets into one corpus, with an output for each definition of toxicity.

Pooling the data sets' labels in one output costs accuracy on each of them. A comment therefore
trains only the outputs that its raters were asked about.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from toxspans.datasets.labelled import RaterRow, canonicalize_text, read_span_rows
from toxspans.datasets.offsets import RaterSpan
from toxspans.datasets.sampling import hash_text
from toxspans.errors import ToxspansError
from toxspans.progress import log_warning
from toxspans.storage.location import Location
from toxspans.storage.parquet import read_parquet
from toxspans.training.distil.example import DistillationExample, SoftLabel
from toxspans.training.distil.model_written import TYPES

SOURCE_OUTPUTS = ("abuse", "civil", "wiki")
"""The teacher's outputs for toxicity as social media data sets, CivilCom and Wikipedia rate it."""

_RATER_TYPES = {
    "Identity based Attack": "identity_attack",
    "Insult": "insult",
    "Other Toxicity": "other",
    "Profane/Obscene": "profanity",
    "Threat": "threat",
}
_HATE = {"hate": "identity_attack"}
_THREAT = {"threat": "threat"}
_ABUSE = {"toxic": "abuse"}
_WIKI = {"toxic": "wiki"}
_ABUSE_SOURCES: dict[str, tuple[Mapping[str, str], float]] = {
    "cad": (_ABUSE | _HATE, 0.7),
    "convabuse": (_ABUSE | _HATE, 1.0),
    "davidson": (_ABUSE, 0.3),  # It over-labels African American English.
    "dynahate": (_HATE, 1.0),
    "edos": (_HATE | _THREAT, 0.7),
    "gab_hate": (_ABUSE | _HATE | _THREAT, 0.7),
    "goemotions": ({}, 0.0),
    "hatemoji_build": (_HATE | _THREAT, 1.0),
    "hatexplain": (_ABUSE | _HATE, 0.7),
    "jigsaw_wikipedia": (
        _WIKI | _HATE | _THREAT | {"insult": "insult", "obscene": "profanity"},
        1.0,
    ),
    "measuring_hate": (_HATE, 0.4),  # Its threshold for hate is loose.
    "paradetox": (_WIKI, 0.4),
    "wiki_context": (_WIKI, 0.7),
}
"""For each file in abuse/, the output that each of its columns trains, and its loss weight."""
_DEV_SPLITS = ("dev", "val", "valid")
_BINARY_LABEL_SHARES = {"natural": (0.05, 0.62), "identity": (0.12, 0.65)}
"""The mean share of raters behind a CivilCom label of 0 and of 1, by how it was sampled."""
_MAX_CHARACTERS = 1200
_CLEAN_DEV_SIZE = 3000
_SPAN_DEV_SHARE = 0.16
_MAX_SENTENCES = 120_000
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")


@dataclass
class Corpus:
    """The public data, by use.

    Attributes:
        labelled: The teacher's training examples, labelled by people.
        unlabelled: Further texts, which only the teacher labels.
        comment_dev: Held-out comments, with their scores.
        clean_dev: Held-out CivilCom comments that no rater found toxic.
        span_dev: Held-out CivilAnn comments, each weighted by its share of raters who marked it.
    """

    labelled: list[DistillationExample] = field(default_factory=list)
    unlabelled: list[str] = field(default_factory=list)
    comment_dev: list[DistillationExample] = field(default_factory=list)
    clean_dev: list[str] = field(default_factory=list)
    span_dev: list[DistillationExample] = field(default_factory=list)

    @property
    def train_texts(self) -> list[str]:
        """The distinct texts that the student learns from."""
        return list(dict.fromkeys([*(example.text for example in self.labelled), *self.unlabelled]))

    @property
    def dev_texts(self) -> list[str]:
        """The held-out texts."""
        return [*(example.text for example in self.comment_dev + self.span_dev), *self.clean_dev]


def list_data_files(directory: Location) -> list[Location]:
    """Return the files in `directory` that `read_corpus` trains or tunes on.

    Raises:
        ToxspansError: CivilAnn or CivilCom is missing.
    """
    names = "civilann/raters.parquet", "civilcom/train.parquet", "civilcom/dev.parquet"
    files = [directory / name for name in names]
    for file in files:
        if not file.is_file():
            raise ToxspansError(f"there is no file {file}: run fetch-data --built-in")
    optional = (directory / f"abuse/{name}.parquet" for name in _ABUSE_SOURCES)
    return files + [file for file in optional if file.is_file()]


def read_corpus(directory: Location, max_rows: int | None = None) -> Corpus:
    """Read at most `max_rows` comments of each data set in `directory`.

    No dev text, and no text of CivilAnn's trial or test split, is among the training texts.
    """

    def read_rows(name: str) -> list[dict[str, Any]]:
        table = read_parquet((directory / f"{name}.parquet").read())
        step = -(-len(table) // max_rows) if max_rows else 1
        return list(table[::step].to_pylist())

    corpus = Corpus()
    _add_civilann(corpus, read_rows("civilann/raters"))
    _add_civilcom(corpus, read_rows("civilcom/train"), read_rows("civilcom/dev"))
    for name in _ABUSE_SOURCES:
        if (directory / f"abuse/{name}.parquet").is_file():
            _add_abuse_source(corpus, name, read_rows(f"abuse/{name}"))
        else:
            log_warning(f"Training without {name}: {directory} has no abuse/{name}.parquet")
    excluded = set(map(canonicalize_text, corpus.dev_texts))
    for split in ("trial", "test"):
        rows = read_span_rows(directory / f"civilann/tsd_{split}.csv")
        excluded.update(canonicalize_text(row.text) for row in rows)

    def is_usable(text: str) -> bool:
        return 0 < len(text) <= _MAX_CHARACTERS and canonicalize_text(text) not in excluded

    corpus.labelled = [example for example in corpus.labelled if is_usable(example.text)]
    corpus.unlabelled = list(filter(is_usable, corpus.unlabelled))
    return corpus


def make_rater_example(row: Mapping[str, Any]) -> DistillationExample:
    """Convert a row of raters.parquet. Its weight is the share of raters who marked anything."""
    length = len(row["text"])  # A few spans end past their text.
    raters = [
        [
            RaterSpan(span["start"], min(span["end"], length), _RATER_TYPES.get(span["type"]))
            for span in spans
            if span["start"] < length
        ]
        for spans in row["raters"]
    ]
    example = DistillationExample.from_raters(RaterRow(row["text"], raters))
    return replace(example, weight=sum(map(bool, raters)) / len(raters))


def _add_civilann(corpus: Corpus, rows: list[dict[str, Any]]) -> None:
    for row in rows:
        if row["split"] != "train":
            continue
        example = make_rater_example(row)
        if hash_text(example.text, 0) % 100 < 100 * _SPAN_DEV_SHARE:
            corpus.span_dev.append(example)
            continue
        # All of CivilAnn is toxic, and more clearly so where more raters marked a span.
        scores = {"civil": 0.5 + 0.3 * example.weight}
        if example.spans:
            shares = example.compute_character_labels(TYPES)[:, 1:].max(axis=0).tolist()
            scores |= {
                name: share * (0.4 + 0.6 * example.weight)
                for name, share in zip(TYPES, shares, strict=True)
            }
        # These are almost the only spans labelled by people, so they are seen twice an epoch.
        weight = 0.3 + 1.2 * example.weight**2
        spans = example.spans or None
        corpus.labelled += [replace(example, spans=spans, scores=scores, weight=weight)] * 2


def _add_civilcom(corpus: Corpus, train: list[dict[str, Any]], dev: list[dict[str, Any]]) -> None:
    def is_clean(row: Mapping[str, Any]) -> bool:
        return bool(row["target"] == 0 and row.get("label_kind", "score") == "score")

    corpus.comment_dev += [
        DistillationExample(row["comment_text"], scores={"civil": row["target"]}) for row in dev
    ]
    # A false positive rate near 1% needs thousands of clean comments, which dev may not have.
    train = sorted(train, key=lambda row: hash_text(row["comment_text"], 0))
    clean = [row["comment_text"] for row in dev + train if is_clean(row)]
    corpus.clean_dev = clean[: min(_CLEAN_DEV_SIZE, len(clean) * 4 // 5)]
    held_out, sentences = set(corpus.clean_dev), dict[str, None]()
    for row in train:
        if (text := row["comment_text"]) in held_out:
            continue
        target, sampling = row["target"], row.get("sampling", "natural")
        if row.get("label_kind") == "binary" and sampling in _BINARY_LABEL_SHARES:
            target = _BINARY_LABEL_SHARES[sampling][int(target)]
        scores = {"civil": target}
        if is_clean(row):
            scores = dict.fromkeys((*SOURCE_OUTPUTS, *TYPES), 0.0)
        elif target < 0.2:
            scores |= {"identity_attack": 0.02, "threat": 0.0, "wiki": 0.02}
        # Comments sampled for naming an identity are a third toxic, against 6% of the others.
        weight = 1.0 if sampling == "identity" else 2.0
        corpus.labelled.append(DistillationExample(text, weight=weight, scores=scores))
        sentences |= dict.fromkeys(_split_sentences(text))
    corpus.unlabelled += list(sentences)[:_MAX_SENTENCES]


def _split_sentences(text: str) -> Iterator[str]:
    return (part for part in map(str.strip, _SENTENCE_END.split(text)) if 8 <= len(part) <= 200)


def _add_abuse_source(corpus: Corpus, name: str, rows: list[dict[str, Any]]) -> None:
    outputs, weight = _ABUSE_SOURCES[name]
    for row in rows:
        if name == "hatexplain" and row["split"] == "test":  # It is kept for evaluating rationales.
            continue
        scores = {
            output: row[column] for column, output in outputs.items() if row[column] is not None
        }
        span_type = "identity_attack" if scores.get("identity_attack", 0) >= 0.5 else None
        ranges = json.loads(row.get("spans") or "[]")
        spans = tuple(SoftLabel(start, end, 1, span_type) for start, end in ranges) or None
        example = DistillationExample(row["text"], spans=spans, weight=weight, scores=scores)
        if not scores:
            corpus.unlabelled.append(example.text)
        elif row["split"] in _DEV_SPLITS:
            corpus.comment_dev.append(example)
        else:
            corpus.labelled.append(example)
