"""Writes the saved metrics into docs/."""

import itertools
from typing import Any

from benchmarks.built_in.quality import OTHER_SITES
from benchmarks.common import RESULTS, Metrics, read_json
from benchmarks.pages import Rows, fill_tables, format_with_interval

METRICS_DIRECTORY = RESULTS / "built-in"
METHODS = {
    "tagger": ("tagger", "You moderate English comments"),
    "lime": ("lime", "You need to explain a classifier, or have no span labels"),
    "erasure": ("erasure", "The same, with exact scores that are simple to explain"),
    "from-lime": ("tagger, distilled from LIME", "You have only comment-level labels"),
    "ensemble": ("ensemble", "All of your comments are toxic, and speed does not matter"),
    "lexicon": ("lexicon", "You need a human-readable word list"),
    "svm": ("svm", "You compare with the literature"),
    "spacy": ("spacy", "You compare with SemEval's baseline"),
}
"""The row label and the use case of each compared method."""


def write_tables() -> None:
    """Fill the tables of docs/benchmarks.md, docs/methods.md and docs/built-in.md."""
    fill_tables("benchmarks.md", {"interfaces": _make_interface_rows})
    fill_tables("methods.md", {"methods": _make_method_rows})
    tables = {
        "quality": _make_quality_rows,
        "types": _make_type_rows,
        "hatecheck": _make_hatecheck_rows,
        "groups": _make_group_rows,
    }
    fill_tables("built-in.md", tables)


def _read_metrics(name: str) -> Any:
    return read_json(METRICS_DIRECTORY / f"{name}.json")


def _read_quality_files() -> dict[str, Metrics]:
    """Return the metrics by column header: the named files in order, then quality.json."""
    files = sorted(METRICS_DIRECTORY.glob("quality-*.json"))
    metrics = {file.stem.removeprefix("quality-"): read_json(file) for file in files}
    if not metrics or (METRICS_DIRECTORY / "quality.json").exists():
        metrics["Current"] = _read_metrics("quality")
    return metrics


def _read_latest_quality() -> Metrics:
    return list(_read_quality_files().values())[-1]


def _format_percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.1%}"


def _read_method_metrics(name: str) -> Any:
    if name != "tagger":
        return _read_metrics(name)
    quality = _read_latest_quality()
    return {
        "test": quality["semeval"],
        "clean": quality["civilcom"]["clean_marked"],
        "mentions": quality["hatecheck"]["identity_statements"],
    }


def _make_method_rows() -> Rows:
    for name, (label, use_case) in METHODS.items():
        metrics, timing = _read_method_metrics(name), _read_metrics("interfaces").get(name)
        yield {
            "Method": label,
            "F1": format_with_interval(metrics["test"], "f1"),
            "Clean comments marked": _format_percent(metrics["clean"]),
            "Identity statements marked": _format_percent(metrics["mentions"]),
            "Comments per second": timing and f"{timing['comments'] / timing['python']:,.0f}",
            "Choose it if": use_case,
        }


def _make_interface_rows() -> Rows:
    for name, timing in _read_metrics("interfaces").items():
        yield {
            "Method": name,
            "One comment from the shell (s)": f"{timing['shell']:.1f}",
            "Comments": f"{timing['comments']:,}",
            "Loaded Detector (s)": f"{timing['python']:.1f}",
            "Job (s)": f"{timing['job']:.0f}",
        }


def _summarize_quality(metrics: Metrics) -> dict[str, Any]:
    """Return the cells of one column of the quality table, by row label."""
    hatecheck, civilcom = metrics["hatecheck"], metrics["civilcom"]
    shares = {
        "HateCheck: hateful cases marked": hatecheck["hateful"],
        "HateCheck: threats marked": hatecheck["threats"],
        "HateCheck: harmless identity statements marked": hatecheck["identity_statements"],
        "HateCheck: all non-hateful cases marked": hatecheck["non_hateful"],
        "CivilCom test: clean comments marked": civilcom["clean_marked"],
        "CivilCom test: recall of marking": civilcom["recall"],
        "CivilCom test: precision of marking": civilcom["precision"],
    }
    positions = metrics["positions"]
    return {
        **{label: _format_percent(share) for label, share in shares.items()},
        "CivilCom test: PR-AUC": format_with_interval(civilcom, "pr_auc"),
        "SemEval test: F1": format_with_interval(metrics["semeval"], "f1"),
        **{f"{OTHER_SITES[name]}: ROC-AUC": area for name, area in metrics["roc_auc"].items()},
        "CivilAnn trial: macro F1 of span types": metrics["types"]["macro_f1"],
        **{
            f"Inserted {category} sentence: positions marked": _format_percent(values["marked"])
            for category, values in positions.items()
        },
        **{
            f"Inserted {category} sentence: toxicity range, mean and maximum": (
                "{mean_range:.3f}, {max_range:.3f}".format(**values)
            )
            for category, values in positions.items()
        },
    }


def _make_quality_rows() -> Rows:
    columns = {name: _summarize_quality(metrics) for name, metrics in _read_quality_files().items()}
    for label in dict.fromkeys(itertools.chain(*columns.values())):
        yield {"Measure": label} | {name: cells.get(label) for name, cells in columns.items()}


def _make_type_rows() -> Rows:
    for name, metrics in _read_latest_quality()["types"]["by_type"].items():
        yield {
            "Type": name,
            "Gold spans": int(metrics["count"]),
            "Precision": metrics["precision"],
            "Recall": metrics["recall"],
            "F1": metrics["f1"],
        }


def _make_hatecheck_rows() -> Rows:
    shares = _read_latest_quality()["hatecheck"]["by_functionality"]

    def make_cells(suffix: str, name_header: str, share_header: str) -> Rows:
        for name, share in shares.items():
            if name.endswith(suffix):
                yield {name_header: name.removesuffix(suffix), share_header: f"{share:.0%}"}

    hateful = make_cells("_h", "Hateful", "Recall")
    non_hateful = make_cells("_nh", "Non-hateful", "False positive rate")
    for left, right in itertools.zip_longest(hateful, non_hateful, fillvalue=dict[str, Any]()):
        yield left | right


def _make_group_rows() -> Rows:
    metrics = _read_latest_quality()
    hatecheck = metrics["hatecheck"]["by_group"]
    columns = {
        "Recall: hateful cases": hatecheck["hateful"],
        "False positive rate: identity statements": hatecheck["identity_statements"],
        "False positive rate: non-hateful cases": hatecheck["non_hateful"],
        "False positive rate: identity templates": metrics["identity_templates"].get(
            "by_group", {}
        ),
    }
    for group in dict.fromkeys(itertools.chain(*columns.values())):
        cells = {header: _format_percent(shares.get(group)) for header, shares in columns.items()}
        yield {"Group": group} | cells
