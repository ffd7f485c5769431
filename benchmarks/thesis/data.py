"""Writes the training, dev and test splits of the experiments."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data import read_civilann, read_civilcom
from toxspans.datasets.labelled import canonicalize_text

_BERT_IDENTITY_COUNT = 6000
_MAX_SHORT_CHARACTERS = 400
_BINARY_LABEL_SHARES = {"natural": (0.05, 0.62), "identity": (0.12, 0.65)}
"""The mean share of raters behind a label of 0 and of 1, in dev and training comments."""


def write_files(data_directory: Path, output_directory: Path) -> None:
    """Write each split of the data in `data_directory` as a CSV file in `output_directory`."""
    output_directory.mkdir(parents=True, exist_ok=True)
    spans = {split: read_civilann(data_directory, split) for split in ("train", "trial", "test")}
    train = _remove_overlap(spans["train"], spans["trial"], spans["test"])
    dev = train.sample(1000, random_state=0)
    splits = {
        "spans-train": _remove_overlap(train, dev),
        "spans-dev": dev,
        "spans-short-dev": dev[:300],
        "spans-shortest-dev": dev[:100],
        "spans-trial": spans["trial"],
        "spans-test": spans["test"],
    }
    comments = {split: read_civilcom(data_directory, split) for split in ("train", "dev", "test")}
    train = _remove_overlap(comments["train"], *spans.values(), comments["dev"], comments["test"])
    train = train.assign(target=_compute_rater_shares(train))
    # Comments that were sampled for naming an identity would outweigh all the others.
    is_identity = train["sampling"] == "identity"
    identity_count = min(_BERT_IDENTITY_COUNT, is_identity.sum())
    identity_sample = train[is_identity].sample(identity_count, random_state=0)
    weighted = train.assign(weight=np.where(is_identity, 0.5, 1))
    is_short = train["text"].str.len() <= _MAX_SHORT_CHARACTERS
    # Table 3.5 leaks CivilAnn's texts on purpose, but not their spans.
    leaked = pd.concat([spans["train"], spans["trial"]])[["text"]].assign(target=0.65, weight=1.0)
    splits |= {
        "bert-train": pd.concat([train[~is_identity], identity_sample]),
        "toxic-bert-train": train[~is_identity & is_short].sample(5000, random_state=0),
        "minilm-train": weighted[~is_identity | is_short],
        "bilstm-train": weighted,
        "bilstm-leaked-train": pd.concat([weighted, leaked]),
        "comments-dev": comments["dev"],
        "comments-short-dev": comments["dev"].sample(500, random_state=0),
        "comments-test": comments["test"],
    }
    for name, frame in splits.items():
        frame.to_csv(output_directory / f"{name}.csv", index=False)


def _compute_rater_shares(comments: pd.DataFrame) -> pd.Series:
    """Return the targets, with binary labels mapped to the scale of shares of raters."""
    targets = comments["target"].copy()
    for sampling, (negative_share, positive_share) in _BINARY_LABEL_SHARES.items():
        mask = (comments["label_kind"] == "binary") & (comments["sampling"] == sampling)
        targets[mask] = np.where(targets[mask] >= 0.5, positive_share, negative_share)
    return targets


def _remove_overlap(frame: pd.DataFrame, *others: pd.DataFrame) -> pd.DataFrame:
    excluded = pd.concat(other["text"] for other in others).map(canonicalize_text)
    return frame[~frame["text"].map(canonicalize_text).isin(excluded)]
