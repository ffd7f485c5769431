"""The public data sets that the built-in model is trained and evaluated on: URLs and converters.

A converter takes its data set's files in the order of their URLs. It returns the columns `text`
and `split`, and those that the raters were asked about of `toxic`, `hate`, `insult`, `obscene`,
`threat` and `sexual` (from 0 to 1), `spans` (JSON ranges) and `category`.
"""

import csv
import html
import itertools
import json
import zipfile
from collections import Counter
from collections.abc import Callable, Sequence
from io import BytesIO
from typing import IO, Any, NamedTuple

import pandas as pd
import pyarrow as pa
import regex

from toxspans.datasets import downloads
from toxspans.datasets.labelled import canonicalize_text, read_span_rows
from toxspans.datasets.raters import build_rater_table
from toxspans.errors import ToxspansError, summarize_error
from toxspans.storage.location import Location
from toxspans.storage.parquet import write_parquet

type _File = IO[bytes]

_GITHUB = "https://raw.githubusercontent.com"
_HUGGING_FACE = "https://huggingface.co/datasets"
_SCORE_COLUMNS = ("toxic", "hate", "insult", "obscene", "threat", "sexual")


class Source(NamedTuple):
    """A data set: `convert` takes the files at `url`/`file_names`, and returns its table."""

    url: str
    file_names: tuple[str, ...]
    convert: Callable[..., Any]


def _read_csv(file: _File, **options: Any) -> pd.DataFrame:
    # Comments such as "null" and "NA" are text, not missing values.
    return pd.read_csv(file, keep_default_na=False, na_values=[""], **options)


def _make_frame(text: Any, split: Any, **labels: Any) -> pd.DataFrame:
    frame = pd.DataFrame({"text": text, "split": split, **labels})
    return frame.astype({name: float for name in labels if name in _SCORE_COLUMNS})


def _concatenate(frames: dict[str, pd.DataFrame], column: str = "split") -> pd.DataFrame:
    """Concatenate `frames`, with each one's key in `column`."""
    return pd.concat(
        [frame.assign(**{column: key}) for key, frame in frames.items()], ignore_index=True
    )


def _join_label_names(labels: pd.DataFrame) -> list[str]:
    return [",".join(itertools.compress(labels, row)) or "none" for row in labels.to_numpy()]


def _convert_cad(file: _File) -> pd.DataFrame:
    with zipfile.ZipFile(file) as archive:
        rows = _concatenate(
            {
                split: _read_csv(
                    archive.open(f"data/cad_v1_1_{split}.tsv"), sep="\t", quoting=csv.QUOTE_NONE
                )
                for split in ("train", "dev", "test")
            }
        )
    labels = rows["labels"].str
    return _make_frame(
        rows["text"].str.replace(r" ?\[linebreak\] ?", "\n", regex=True),
        rows["split"],
        toxic=labels.contains("Abuse"),
        hate=labels.contains("IdentityDirectedAbuse"),
        insult=labels.contains("PersonDirectedAbuse"),
        category=labels.split(",").map(sorted).str.join(","),
    )


def _convert_convabuse(train: _File, valid: _File, test: _File) -> pd.DataFrame:
    rows = _concatenate(
        {"train": _read_csv(train), "valid": _read_csv(valid), "test": _read_csv(test)}
    )

    # Each of the eight raters has a column for each label. It is empty where they gave no rating,
    # and a list such as "1, 0", which is ignored, where they rated a turn more than once.
    votes = (
        rows.filter(like="Annotator").apply(pd.to_numeric, errors="coerce").set_index(rows["user"])
    )

    def compute_rater_share(labels: str) -> pd.Series:
        raters = (votes.filter(regex=f"{rater}_({labels})$").max(axis=1) for rater in range(1, 9))
        return pd.concat(raters).groupby("user").mean()  # Short turns recur, so votes are pooled.

    turns = rows.groupby("user")[["user", "split"]].last()
    return _make_frame(
        turns["user"],
        turns["split"],
        toxic=compute_rater_share(r"is_abuse\.-\d"),
        hate=compute_rater_share("ableist|homophobic|racist|sexist|transphobic"),
        sexual=compute_rater_share("sex_harassment"),
    ).dropna()


def _convert_davidson(file: _File) -> pd.DataFrame:
    rows = _read_csv(file)
    return _make_frame(
        rows["tweet"].map(html.unescape),
        "all",
        toxic=1 - rows["neither"] / rows["count"],
        hate=rows["hate_speech"] / rows["count"],
        category=rows["class"].map({0: "hate_speech", 1: "offensive_language", 2: "neither"}),
    )


def _convert_dynahate(file: _File) -> pd.DataFrame:
    rows = _read_csv(file)
    hate = rows["label"] == "hate"
    return _make_frame(rows["text"], rows["split"], toxic=hate, hate=hate)


def _convert_edos(file: _File) -> pd.DataFrame:
    rows = _read_csv(file)
    hate, category = rows["label_sexist"] == "sexist", rows["label_vector"]
    threat = category.str.startswith("1.")
    return _make_frame(
        rows["text"], rows["split"], toxic=hate, hate=hate, threat=threat, category=category
    )


def _convert_gab_hate(file: _File) -> pd.DataFrame:
    # hd is an assault on human dignity, cv a call for violence, and vo vulgar or offensive.
    posts = _read_csv(file, sep="\t").rename(columns=str.lower).groupby("id", sort=False)
    labels = posts[["hd", "cv", "vo"]].mean() >= 0.5  # The authors count a tie as positive.
    return _make_frame(
        posts["text"].first(),
        "all",
        toxic=labels.any(axis=1),
        hate=labels["hd"] | labels["cv"],
        threat=labels["cv"],
        category=_join_label_names(labels),
    )


def _convert_goemotions(train: _File, dev: _File, test: _File, emotions: _File) -> pd.DataFrame:
    names = emotions.read().decode().split()
    rows = _concatenate(
        {
            split: _read_csv(file, sep="\t", names=["text", "labels", "id"], dtype=str)
            for split, file in {"train": train, "dev": dev, "test": test}.items()
        }
    )
    category = rows["labels"].str.replace(r"\d+", lambda match: names[int(match[0])], regex=True)
    return _make_frame(rows["text"], rows["split"], category=category)


def _convert_hatemoji_build(*files: _File) -> pd.DataFrame:
    rows = pd.concat(map(_read_csv, files), ignore_index=True)
    hate, category = rows["label_gold"], rows["type"]
    threat = category == "threateninglanguage"
    return _make_frame(
        rows["text"], rows["split"], toxic=hate, hate=hate, threat=threat, category=category
    )


def _convert_hatexplain(dataset: _File, divisions: _File) -> pd.DataFrame:
    splits = {post_id: split for split, ids in json.load(divisions).items() for post_id in ids}
    rows = []
    for post_id, post in json.load(dataset).items():
        votes = Counter(rater["label"] for rater in post["annotators"])
        category = next((label for label in votes if votes[label] > votes.total() / 2), "undecided")
        ranges = _find_majority_ranges(post["post_tokens"], post["rationales"])
        rows.append(
            {
                "text": " ".join(post["post_tokens"]),
                "split": splits.get(post_id, "undecided"),
                "toxic": (votes.total() - votes["normal"]) / votes.total(),
                "hate": votes["hatespeech"] / votes.total(),
                "spans": json.dumps(ranges) if ranges or category == "normal" else None,
                "category": category,
            }
        )
    return pd.DataFrame(rows)


def _find_majority_ranges(tokens: Sequence[str], rationales: list[list[int]]) -> list[list[int]]:
    """Return the ranges of `" ".join(tokens)` that more than half of the `rationales` mark."""
    ranges: list[list[int]] = []
    start = 0
    for index, token in enumerate(tokens):
        end = start + len(token)
        # The slice tolerates a rationale that is shorter than its post.
        if 2 * sum(marks[index : index + 1] == [1] for marks in rationales) > len(rationales):
            if ranges and ranges[-1][1] == start - 1:
                ranges[-1][1] = end
            else:
                ranges.append([start, end])
        start = end + 1
    return ranges


def _convert_jigsaw_wikipedia(train: _File, test: _File, test_labels: _File) -> pd.DataFrame:
    test_rows = _read_csv(test).merge(_read_csv(test_labels), on="id")
    # A label of -1 means that the test comment was not rated.
    rows = _concatenate({"train": _read_csv(train), "test": test_rows[test_rows["toxic"] >= 0]})
    labels = rows[["toxic", "severe_toxic", "obscene", "threat", "insult", "identity_hate"]]
    return _make_frame(
        rows["comment_text"],
        rows["split"],
        toxic=rows["toxic"],
        hate=rows["identity_hate"],
        **rows[["insult", "obscene", "threat"]],
        category=_join_label_names(labels),
    )


def _convert_measuring_hate(file: _File) -> pd.DataFrame:
    rows = pd.read_parquet(file, columns=["text", "hate_speech_score"])
    hate = rows["hate_speech_score"] > 0
    return _make_frame(rows["text"], "all", toxic=hate, hate=hate)


def _convert_paradetox(file: _File) -> pd.DataFrame:
    rows = _read_csv(file, sep="\t").melt(var_name="column", value_name="text")
    category = rows["column"].str.rstrip("123")  # The rewrites are in neutral1 to neutral3.
    return _make_frame(rows["text"], "all", toxic=category == "toxic", category=category)


def _convert_wiki_context(without_context: _File, with_context: _File) -> pd.DataFrame:
    rows = _concatenate(
        {
            "rated_without_context": _read_csv(without_context),
            "rated_with_context": _read_csv(with_context),
        },
        "category",
    )
    return _make_frame(rows["text"], "all", toxic=rows["label"], category=rows["category"])


def _convert_olid(*files: _File) -> pd.DataFrame:
    columns = (file.read().decode().removesuffix("\n").split("\n") for file in files)
    return pd.concat(
        _make_frame([text.strip() for text in texts], split, toxic=labels)
        for split, (texts, labels) in zip(
            ("train", "val", "test"), itertools.batched(columns, 2, strict=True), strict=True
        )
    )


SOURCES = {
    # The evaluation sets come first, because their texts are dropped from the training sets.
    "hatecheck": Source(
        f"{_GITHUB}/paul-rottger/hatecheck-data/d84302298ceeb34f4b0dde2d8a1f4932c2caa612",
        ("test_suite_cases.csv",),
        lambda file: _read_csv(file)["test_case"],
    ),
    # This is OLID as the TweetEval benchmark redistributes it.
    "evaluation_olid": Source(
        f"{_GITHUB}/cardiffnlp/tweeteval/4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66/datasets/offensive",
        tuple(
            f"{split}_{column}.txt"
            for split in ("train", "val", "test")
            for column in ("text", "labels")
        ),
        _convert_olid,
    ),
    "raters": Source(
        f"{_GITHUB}/ipavlopoulos/toxic_spans/beaf170538df8275c3447b2e26070f2f82e55272/data",
        ("comments.csv", "annotations.csv", "spans.csv"),
        build_rater_table,
    ),
    "cad": Source("https://zenodo.org/record/4881008/files", ("data.zip",), _convert_cad),
    "convabuse": Source(
        f"{_GITHUB}/amandacurry/convabuse/c0a9469f48956e868276c605d499010ea3c7c0d0/2_splits",
        ("ConvAbuseEMNLPtrain.csv", "ConvAbuseEMNLPvalid.csv", "ConvAbuseEMNLPtest.csv"),
        _convert_convabuse,
    ),
    "davidson": Source(
        f"{_GITHUB}/t-davidson/hate-speech-and-offensive-language"
        "/cb50f7e9eb855a99abc51423bf40df0e26d6fe30/data",
        ("labeled_data.csv",),
        _convert_davidson,
    ),
    "dynahate": Source(
        f"{_GITHUB}/bvidgen/Dynamically-Generated-Hate-Speech-Dataset"
        "/dcc7603e13172221a964eaf3f93d9d5460dc4e08",
        ("Dynamically Generated Hate Dataset v0.2.3.csv",),
        _convert_dynahate,
    ),
    "edos": Source(
        f"{_GITHUB}/rewire-online/edos/b1f1fbcca9d42de0395432ada8fcfb5c35f68c77/data",
        ("edos_labelled_aggregated.csv",),
        _convert_edos,
    ),
    # "wuecz" is OSF's id for GabHateCorpus_annotations.tsv.
    "gab_hate": Source("https://osf.io/download", ("wuecz",), _convert_gab_hate),
    "goemotions": Source(
        f"{_GITHUB}/google-research/google-research"
        "/2adf640a14f11025ae5a9d0ec493b78530d276d3/goemotions/data",
        ("train.tsv", "dev.tsv", "test.tsv", "emotions.txt"),
        _convert_goemotions,
    ),
    "hatemoji_build": Source(
        f"{_GITHUB}/HannahKirk/Hatemoji/a626f63216158748d072e581efc00267031f4404/HatemojiBuild",
        ("train.csv", "validation.csv", "test.csv"),
        _convert_hatemoji_build,
    ),
    "hatexplain": Source(
        f"{_GITHUB}/hate-alert/HateXplain/01d742279dac941981f53806154481c0e15ee686/Data",
        ("dataset.json", "post_id_divisions.json"),
        _convert_hatexplain,
    ),
    # This is a third party's copy, because the original on Kaggle needs an account.
    "jigsaw_wikipedia": Source(
        f"{_HUGGING_FACE}/thesofakillers/jigsaw-toxic-comment-classification-challenge"
        "/resolve/50f3c926ec8c07b440cb17b55d8cd80e8484497e",
        ("train.csv", "test.csv", "test_labels.csv"),
        _convert_jigsaw_wikipedia,
    ),
    "measuring_hate": Source(
        f"{_HUGGING_FACE}/ucberkeley-dlab/measuring-hate-speech"
        "/resolve/5468f6e118396646b02a2f691e771f6b6d9502ea",
        ("measuring-hate-speech.parquet",),
        _convert_measuring_hate,
    ),
    "paradetox": Source(
        f"{_GITHUB}/s-nlp/paradetox/d97b17d0813539cf05c74f9cdb5e66372704ca57/paradetox",
        ("paradetox.tsv",),
        _convert_paradetox,
    ),
    "wiki_context": Source(
        f"{_GITHUB}/ipavlopoulos/context_toxicity"
        "/5df49c294e6a41f0ba351e65fda7c315aa4cc168/data/CAT_LARGE",
        ("gn.csv", "gc.csv"),
        _convert_wiki_context,
    ),
}


def fetch_built_in_data(directory: Location, mirror: str | None = None) -> dict[str, int]:
    """Download and convert all `SOURCES`, and return the row count of each file written.

    Downloads are kept in `directory`/downloads. Every call converts them again, so that the texts
    of an evaluation set that arrives on a rerun are still dropped from the training sets.

    Args:
        directory: The output directory, which already holds CivilAnn's CSV files.
        mirror: A URL or directory with each source's files at NAME/FILE, to replace its host.

    Raises:
        ToxspansError: A source cannot be downloaded or converted. The others are written first.
    """
    split_texts = {
        split: [row.text for row in read_span_rows(directory / f"civilann/tsd_{split}.csv")]
        for split in ("train", "trial", "test")
    }
    excluded = set(map(_make_match_key, split_texts["trial"] + split_texts["test"]))
    row_counts, errors = {}, {}
    for name, source in SOURCES.items():
        url = f"{mirror.rstrip('/')}/{name}" if mirror else source.url
        download_directory = directory / f"downloads/{name}"
        try:
            files = [
                BytesIO(downloads.fetch_file(url, file_name, download_directory).read())
                for file_name in source.file_names
            ]
            if name == "raters":
                path, table = "civilann/raters.parquet", source.convert(*files, split_texts)
            elif name == "hatecheck":
                path, table = "hatecheck/test_suite_cases.csv", source.convert(*files)
                excluded.update(map(_make_match_key, table))
            else:
                frame = source.convert(*files).dropna(subset="text").drop_duplicates("text")
                keys = frame["text"].map(_make_match_key)
                if name == "evaluation_olid":
                    excluded.update(keys)
                else:
                    frame = frame[~keys.isin(excluded) & (keys != "")]
                path, table = (
                    f"abuse/{name}.parquet",
                    pa.Table.from_pandas(frame, preserve_index=False),
                )
        except ToxspansError as error:
            errors[name] = str(error)
        except (AttributeError, LookupError, TypeError, ValueError, zipfile.BadZipFile) as error:
            download_directory.delete()  # A rerun would otherwise reuse the invalid files.
            errors[name] = f"unexpected content at {url}: {summarize_error(error)}"
        else:
            if name == "hatecheck":
                (directory / path).write(files[0].getvalue())
            else:
                write_parquet(table, directory / path)
            row_counts[path] = len(table)
    if errors:
        raise ToxspansError(
            f"cannot get {', '.join(errors)} ({next(iter(errors.values()))}); "
            "the other data sets were written, and a rerun of the same command retries"
        )
    return row_counts


def _make_match_key(text: str) -> str:
    """Ignore punctuation too: HateCheck's cases occur elsewhere without their full stop."""
    return canonicalize_text(regex.sub(r"\p{P}", "", text))
