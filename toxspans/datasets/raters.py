"""Joins each rater's spans, as CivilAnn's authors publish them, to the rows of its splits."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import IO

import pandas as pd
import pyarrow as pa

from toxspans.datasets.labelled import canonicalize_text

_SPAN = pa.struct({"start": pa.int64(), "end": pa.int64(), "type": pa.string()})
_SCHEMA = pa.schema(
    {
        "split": pa.string(),
        "row": pa.int64(),
        "text": pa.string(),
        "raters": pa.list_(pa.list_(_SPAN)),
    }
)


def build_rater_table(
    comments: IO[bytes],
    annotations: IO[bytes],
    spans: IO[bytes],
    split_texts: Mapping[str, Sequence[str]],
) -> pa.Table:
    """Return the columns `split`, `row`, `text` and `raters`, a list of spans for each rater.

    The test split is left out, and so are the rows whose text also occurs in a later split,
    because the raters' spans give away its labels.

    Args:
        comments: comments.csv, with a row for each comment.
        annotations: annotations.csv, with a row for each rater of each comment.
        spans: spans.csv, with a row for each span of each annotation.
        split_texts: The texts of "train", "trial" and "test", in the order of their CSV files.
    """
    annotation_spans = defaultdict(list)
    for span in pd.read_csv(spans, keep_default_na=False).to_dict("records"):
        annotation_spans[span["annotation"]].append(span | {"type": span["type"] or None})
    # The splits have no comment ids, so a repeated text gets the raters of its first comment.
    joined = pd.read_csv(comments).drop_duplicates("comment_text").merge(pd.read_csv(annotations))
    text_raters = defaultdict(list)
    for text, annotation in zip(joined["comment_text"], joined["annotation"], strict=True):
        text_raters[text].append(annotation_spans[annotation])
    rows = []
    for split, later_splits in {"train": ["trial", "test"], "trial": ["test"]}.items():
        excluded = {canonicalize_text(text) for name in later_splits for text in split_texts[name]}
        rows += [
            {"split": split, "row": index, "text": text, "raters": text_raters[text]}
            for index, text in enumerate(split_texts[split])
            if text in text_raters and canonicalize_text(text) not in excluded
        ]
    return pa.Table.from_pylist(rows, _SCHEMA)
