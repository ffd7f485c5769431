"""Reads the public data sets in the directory of `--data`."""

from pathlib import Path

import pandas as pd

from toxspans.datasets.labelled import SpanRow, read_span_rows
from toxspans.storage.location import Location


def get_civilann_file(data_directory: Path, split: str) -> Path:
    """Return the path of CivilAnn's `split`: train, trial or test."""
    return data_directory / "civilann" / f"tsd_{split}.csv"


def read_civilann(data_directory: Path, split: str) -> pd.DataFrame:
    """Return the columns `spans` and `text` of CivilAnn's `split`."""
    return pd.read_csv(get_civilann_file(data_directory, split), keep_default_na=False)


def read_gold(file: Path) -> list[SpanRow]:
    """Return the texts of `file` with their gold offsets."""
    return read_span_rows(Location.parse(file))


def sample_held_out_texts(data_directory: Path) -> list[str]:
    """Return 40 comments of CivilAnn's test split, on which nothing is tuned."""
    return list(read_civilann(data_directory, "test").sample(40, random_state=0)["text"])


def read_civilcom(data_directory: Path, split: str) -> pd.DataFrame:
    """Return the columns `text`, `target`, `sampling` and `label_kind` of CivilCom's `split`."""
    frame = pd.read_parquet(data_directory / "civilcom" / f"{split}.parquet")
    # The samples that fetch_data.py draws lack these columns.
    defaults = {"sampling": "natural", "label_kind": "score"}
    frame = frame.assign(**{name: value for name, value in defaults.items() if name not in frame})
    return frame.rename(columns={"comment_text": "text"})[["text", "target", *defaults]]


def is_clean(comments: pd.DataFrame) -> pd.Series:
    """Return a mask of the CivilCom `comments` that no rater found toxic."""
    return (comments["label_kind"] == "score") & (comments["target"] == 0)


def make_distinct_copies(texts: pd.Series, copy_count: int) -> pd.Series:
    """Repeat `texts` `copy_count` times, with a suffix that prevents deduplication."""
    return pd.concat((texts + f" {index}" for index in range(copy_count)), ignore_index=True)


def read_hatecheck(data_directory: Path) -> pd.DataFrame:
    """Return HateCheck's cases, with the columns `text` and `is_identity_statement`.

    An identity statement is a neutral or positive statement about the group in `target_ident`.
    """
    cases = pd.read_csv(data_directory / "hatecheck" / "test_suite_cases.csv")
    is_statement = cases["functionality"].isin(["ident_neutral_nh", "ident_pos_nh"])
    return cases.assign(text=cases["test_case"], is_identity_statement=is_statement)
