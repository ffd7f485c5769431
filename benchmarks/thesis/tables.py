"""Writes the saved metrics into docs/thesis.md, beside those that the thesis reports."""

from typing import Any

from benchmarks.common import Metrics, read_json
from benchmarks.pages import Rows, fill_tables, format_with_interval
from benchmarks.thesis.experiments import METRICS_DIRECTORY, OUTCOMES
from toxspans.reports.plots import plot_precision_recall

# By experiment: the row label, then the thesis's precision, recall, F1 and PR-AUC.
_CLASSIFIERS = {
    "bilstm": ("Bi-LSTM", 0.596, 0.672, 0.632, 0.703),
    "bert": ("BERT", 0.633, 0.708, 0.668, 0.744),
    "minilm": ("Small BERT", 0.633, 0.708, 0.668, 0.744),
}
_METHODS = {
    "bilstm-erasure": ("Bi-LSTM erasure", 0.553, 0.383, 0.453, 0.411),
    "toxic-bert-erasure": ("Tuned BERT erasure", 0.53, 0.4, 0.458, 0.413),
    "bilstm-lime": ("Bi-LSTM LIME", 0.575, 0.408, 0.477, 0.424),
    "bert-lime": ("BERT LIME", 0.585, 0.418, 0.487, 0.435),
    "tagger": ("BERT tagger", 0.773, 0.396, 0.522, 0.55),
}
_VARIANTS = {
    "bilstm-leaked-erasure": ("Bi-LSTM erasure, CivilAnn added", 0.521, 0.403, 0.454, 0.408),
    "bilstm-leaked-lime": ("Bi-LSTM LIME, CivilAnn added", 0.58, 0.418, 0.481, 0.43),
    "minilm-erasure": ("Small BERT erasure", 0.53, 0.4, 0.458, 0.413),
    "minilm-token-erasure": ("Small BERT erasure of tokens", 0.42, 0.331, 0.367, 0.33),
}
_THESIS_HOURS = {
    "bilstm-erasure": 0.3,
    "bilstm-lime": 1.2,
    "toxic-bert-erasure": 6.2,
    "bert-lime": 28,
    "tagger": 0.4,
}
_THESIS_PR_AUC_BY_SIZE = (0.41, 0.43, 0.46, 0.5, 0.53, 0.55)
_THESIS_PR_AUC_WITH_GENERATED = (0.273, 0.329, 0.346, 0.369, 0.371, None)


def write_tables() -> None:
    """Fill the tables of docs/thesis.md, and plot the classifiers' precision-recall curves."""
    tables = {
        "classifiers": _make_classifier_rows,
        "methods": lambda: _make_method_rows(_METHODS),
        "variants": lambda: _make_method_rows(_VARIANTS),
        "semeval": _make_semeval_rows,
        "sizes": _make_size_rows,
        "times": _make_time_rows,
        "examples": _make_example_rows,
        "generated": _make_generated_rows,
        "vihos": _make_vihos_rows,
    }
    fill_tables("thesis.md", tables)
    curves = {
        label: _read_metrics(name)["precisions"] for name, (label, *_) in _CLASSIFIERS.items()
    }
    image = plot_precision_recall(curves)
    (METRICS_DIRECTORY / "classifiers-precision-recall.png").write_bytes(image)


def _read_metrics(experiment: str) -> Any:
    return read_json(METRICS_DIRECTORY / f"{experiment}.json")


def _make_classifier_rows() -> Rows:
    for name, (label, precision, recall, f1, pr_auc) in _CLASSIFIERS.items():
        metrics = _read_metrics(name)
        yield {
            "Classifier": label,
            "Precision, recall, F1": "{precision:.3f}, {recall:.3f}, {f1:.3f}".format(**metrics),
            "PR-AUC": format_with_interval(metrics, "pr_auc"),
            "Thesis: precision, recall, F1": f"{precision:.3f}, {recall:.3f}, {f1:.3f}",
            "Thesis: PR-AUC": pr_auc,
        }


def _make_method_cells(label: str, metrics: Metrics) -> dict[str, Any]:
    return {
        "Method": label,
        "Precision, recall": "{micro_precision:.3f}, {micro_recall:.3f}".format(**metrics),
        "F1": format_with_interval(metrics, "micro_f1"),
        "PR-AUC": metrics["pr_auc"],
    }


def _make_method_rows(methods: dict[str, tuple[str, float, float, float, float]]) -> Rows:
    for name, (label, precision, recall, f1, pr_auc) in methods.items():
        metrics = _read_metrics(name)
        yield _make_method_cells(label, metrics.get("absolute", metrics)) | {
            "F1, relative threshold": metrics.get("relative", {}).get("micro_f1"),
            "Thesis: precision, recall": f"{precision:.3f}, {recall:.3f}",
            "Thesis: F1": f1,
            "Thesis: PR-AUC": pr_auc,
        }
    yield _make_method_cells("Word list", _read_metrics("word-list")["spans-trial"])


def _make_semeval_rows() -> Rows:
    word_list = _read_metrics("word-list")["spans-test"]
    for label, metrics in (("Small BERT LIME", _read_metrics("semeval")), ("Word list", word_list)):
        yield {"Method": label, "Official F1": format_with_interval(metrics, "f1")}


def _make_size_rows() -> Rows:
    for row, pr_auc in zip(_read_metrics("sizes")["rows"], _THESIS_PR_AUC_BY_SIZE, strict=True):
        yield {
            "Training comments": row["train_size"],
            "F1": row["test micro_f1"],
            "PR-AUC": row["test pr_auc"],
            "Thesis: PR-AUC": pr_auc,
        }


def _make_generated_rows() -> Rows:
    rows = _read_metrics("generated")["rows"]
    for row, pr_auc in zip(rows, _THESIS_PR_AUC_WITH_GENERATED, strict=True):
        yield {
            "Training comments": f"{row['comments']} {row['data']}",
            "F1": "{test micro_f1:.3f} ± {test micro_f1 sd:.3f}".format(**row),
            "PR-AUC": "{test pr_auc:.3f} ± {test pr_auc sd:.3f}".format(**row),
            "Thesis: PR-AUC": pr_auc,
        }


def _make_time_rows() -> Rows:
    for name, hours in _THESIS_HOURS.items():
        metrics = _read_metrics(name)
        # `core_minutes` is the tagger's training time, but an explainer's detection time.
        minutes = metrics["core_minutes"]
        yield {
            "Method": _METHODS[name][0],
            "Training, CPU minutes": str(metrics.get("training_core_minutes", minutes)),
            "Detection on trial, CPU minutes": str(metrics.get("detecting_core_minutes", minutes)),
            "Thesis: total hours": str(hours),
        }


def _make_example_rows() -> Rows:
    for outcome, examples in _read_metrics("tagger")["examples"].items():
        for example in examples["shown"]:
            yield {
                "Outcome (comments)": f"{OUTCOMES[outcome]} ({examples['count']})",
                "Row": example["row"],
                "Gold words": " ".join(example["gold"]),
                "Predicted words": " ".join(example["found"]),
            }


def _make_vihos_rows() -> Rows:
    metrics = _read_metrics("vihos")
    yield {
        "Official F1": format_with_interval(metrics, "f1"),
        "Micro F1": format_with_interval(metrics, "micro_f1"),
        "Official F1 of empty predictions": metrics["f1_marking_nothing"],
    }
