"""The thesis's experiments. Each takes under an hour on two CPUs, and returns its metrics."""

import shutil
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.common import RESULTS, Metrics, format_flags, read_json
from benchmarks.data import read_civilcom, read_gold
from benchmarks.scoring import collect_toxicities, score_offsets, score_ranking, score_spans
from benchmarks.thesis.workspace import SMALL_ENCODER, Workspace, compute_cpu_minutes
from toxspans import Detection
from toxspans.datasets.labelled import SpanRow
from toxspans.decoding.thresholds import Thresholds
from toxspans.evaluation.metrics import collect_offsets
from toxspans.evaluation.ranking import compute_binary_metrics, compute_character_ranking
from toxspans.reports.plots import plot_histograms
from toxspans.results.store import Results
from toxspans.spans import WORD
from toxspans.storage.location import Location

METRICS_DIRECTORY = RESULTS / "thesis"
OUTCOMES = {
    "hit": "correct",
    "miss": "false negative",
    "false alarm": "false positive",
    "both": "both errors",
}
"""The saved key and the row label of each outcome of a comment."""

_DEV_SPLITS = {
    "bert": "spans-short-dev",
    "toxic-bert": "spans-shortest-dev",
    "minilm": "spans-short-dev",
}
"""Explaining a transformer is slow, so its thresholds are tuned on a part of dev."""
_EXPLAINERS = {
    "lime": ("lime_spans", "--all-thresholds"),
    "erasure": ("erasure_spans", ""),
    "token-erasure": ("erasure_spans", "--erase tokens"),
}
"""The job and the flags of each."""


def _read_detections(results: Path) -> list[Detection]:
    return list(Results(Location.parse(results)).iter_detections())


def _score_at_thresholds(
    detections: list[Detection], gold: list[SpanRow], thresholds: Thresholds, *, raw: bool
) -> Metrics:
    metrics = score_spans((thresholds.apply(detection, raw=raw) for detection in detections), gold)
    offsets = [row.offsets for row in gold]
    ranking = compute_character_ranking(detections, offsets, thresholds, raw=raw)
    return asdict(thresholds) | metrics | (ranking._asdict() if ranking else {})


def _select_thresholds(sweep: list[Metrics], metric: str, *, relative: bool) -> Thresholds:
    candidates = (row for row in sweep if relative or not row["relative_threshold"])
    best_row = max(candidates, key=lambda row: row[metric])
    return Thresholds(0, best_row["threshold"], best_row["relative_threshold"])


def _explain_split(name: str, explainer: str, split: str, workspace: Workspace) -> Path:
    job, flags = _EXPLAINERS[explainer]
    model, flags = workspace.train_classifier(name), f"--raw --min-toxicity 0 {flags}"
    return workspace.detect_spans(job, f"{name}-{explainer}", model, split, flags)


def _sweep_on_dev(name: str, explainer: str, workspace: Workspace) -> list[Metrics]:
    split = _DEV_SPLITS.get(name, "spans-dev")
    return workspace.sweep_thresholds(_explain_split(name, explainer, split, workspace), split)


def describe_data(workspace: Workspace) -> Metrics:
    """Figures 3.1 and 3.2: plot the shares of raters, and return each split's row count."""
    shares = {
        split: read_civilcom(workspace.data_directory, split).query("label_kind == 'score'").target
        for split in ("train", "test")
    }
    image = plot_histograms({"all": pd.concat(shares.values()), **shares}, "toxicity")
    (METRICS_DIRECTORY / "histograms.png").write_bytes(image)
    files = sorted(workspace.get_file("spans-train").parent.glob("*.csv"))
    return {file.stem: len(pd.read_csv(file)) for file in files}


def measure_classifier(name: str, workspace: Workspace) -> Metrics:
    """Table 3.3: score the classifier `name` on CivilCom's test split."""
    model, split = workspace.train_classifier(name), "comments-test"
    card = read_json(model / "toxspans.json")
    results = workspace.detect_spans("erasure_spans", name, model, split, "--min-toxicity 1")
    toxicities = collect_toxicities(_read_detections(results))
    is_toxic = pd.read_csv(workspace.get_file(split))["target"].to_numpy() >= 0.5
    return {
        "card": card,
        "core_minutes": compute_cpu_minutes(model),
        **compute_binary_metrics(toxicities, is_toxic, card["dev"]["threshold"]),
        **score_ranking(toxicities, is_toxic),
    }


def measure_explainer(name: str, explainer: str, workspace: Workspace) -> Metrics:
    """Tables 3.4 to 3.6: score `explainer` on the classifier `name`, on CivilAnn's trial split."""
    sweep = _sweep_on_dev(name, explainer, workspace)
    results = _explain_split(name, explainer, "spans-trial", workspace)
    detections, gold = _read_detections(results), read_gold(workspace.get_file("spans-trial"))
    metrics: Metrics = {
        "core_minutes": compute_cpu_minutes(results),
        "training_core_minutes": compute_cpu_minutes(workspace.train_classifier(name)),
    }
    for rule in ("absolute", "relative"):
        thresholds = _select_thresholds(sweep, "micro_f1", relative=rule == "relative")
        metrics[rule] = _score_at_thresholds(detections, gold, thresholds, raw=True)
    return metrics


def measure_semeval(workspace: Workspace) -> Metrics:
    """Score LIME on SemEval's test split, with normalized text and merged adjacent words."""
    sweep = _sweep_on_dev("minilm", "lime", workspace)
    thresholds = asdict(_select_thresholds(sweep, "f1", relative=True))
    model, flags = workspace.train_classifier("minilm"), ["--no-peel", *format_flags(thresholds)]
    results = workspace.detect_spans("lime_spans", "semeval", model, "spans-test", " ".join(flags))
    metrics = score_spans(_read_detections(results), read_gold(workspace.get_file("spans-test")))
    return thresholds | metrics | {"core_minutes": compute_cpu_minutes(results)}


def measure_tagger(workspace: Workspace) -> Metrics:
    """Table 3.7 and section 3.5: score the BERT tagger on trial, and collect examples."""
    flags = "--frozen-layers 6 --learning-rate 1e-4"
    model = workspace.train_on_spans("train_tagger", "tagger", flags)
    no_filter = "--min-toxicity 0"
    dev_results = workspace.detect_spans("tag_spans", "tagger", model, "spans-dev", no_filter)
    results = workspace.detect_spans("tag_spans", "tagger", model, "spans-trial", no_filter)
    sweep = workspace.sweep_thresholds(dev_results, "spans-dev")
    thresholds = _select_thresholds(sweep, "micro_f1", relative=False)
    detections, gold = _read_detections(results), read_gold(workspace.get_file("spans-trial"))
    thresholded = [thresholds.apply(detection, raw=False) for detection in detections]
    return _score_at_thresholds(detections, gold, thresholds, raw=False) | {
        "card": read_json(model / "toxspans.json"),
        "core_minutes": compute_cpu_minutes(model),
        "detecting_core_minutes": compute_cpu_minutes(results),
        "examples": _collect_examples(thresholded, gold),
    }


def _collect_examples(detections: list[Detection], gold: list[SpanRow]) -> Metrics:
    """Return each outcome's number of comments, and its first three short ones."""
    examples: dict[str, list[Metrics]] = {outcome: [] for outcome in OUTCOMES}
    for index, (detection, row) in enumerate(zip(detections, gold, strict=True)):
        words = list(WORD.finditer(row.text))
        expected, predicted = (
            [word for word in words if not offsets.isdisjoint(range(*word.span()))]
            for offsets in (row.offsets, collect_offsets(detection.spans))
        )
        has_false_negative = any(word not in predicted for word in expected)
        if any(word not in expected for word in predicted):
            outcome = "both" if has_false_negative else "false alarm"
        else:
            outcome = "miss" if has_false_negative else "hit"
        examples[outcome].append(
            {
                "row": index,
                "words": len(words),
                "gold": [word[0] for word in expected],
                "found": [word[0] for word in predicted],
            }
        )
    return {
        outcome: {"count": len(rows), "shown": [row for row in rows if row["words"] <= 20][:3]}
        for outcome, rows in examples.items()
    }


def measure_word_list(workspace: Workspace) -> Metrics:
    """Score a list of the training words that are marked at least twice and half of the time."""
    labels_by_word = defaultdict(list)
    for text, offsets in read_gold(workspace.get_file("spans-train")):
        for match in WORD.finditer(text):
            labels_by_word[match[0].lower()].append(match.start() in offsets)
    lexicon = {
        word for word, labels in labels_by_word.items() if sum(labels) >= max(2, len(labels) / 2)
    }

    def predict_offsets(text: str) -> set[int]:
        matches = (match for match in WORD.finditer(text) if match[0].lower() in lexicon)
        return {offset for match in matches for offset in range(*match.span())}

    metrics: Metrics = {"words": len(lexicon)}
    for split in ("spans-trial", "spans-test"):
        gold = read_gold(workspace.get_file(split))
        metrics[split] = score_offsets([predict_offsets(row.text) for row in gold], gold)
    return metrics


def measure_learning_curve(job: str, name: str, flags: str, workspace: Workspace) -> Metrics:
    """Tables 3.8 and 4.1: run the sweep `job` with `flags`, and save its plots under `name`."""
    output = workspace.train_on_spans(job, name, flags, test=workspace.get_file("spans-trial"))
    for plot in ("curve", "precision-recall"):
        shutil.copy(output / f"{plot}.png", METRICS_DIRECTORY / f"{name}-{plot}.png")
    metrics = {"rows": read_json(output / "table.json")}
    if generation_files := sorted(output.glob("*/generation.json")):
        metrics["generated"] = list(map(read_json, generation_files))
    return metrics


def measure_vihos(workspace: Workspace) -> Metrics:
    """Train and score a tagger on the Vietnamese files, as they were published."""
    train, dev, test = (
        workspace.data_directory / "vihos" / f"{split}.csv" for split in ("train", "dev", "test")
    )
    flags = "--base-model sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    flags += " --frozen-layers 2 --learning-rate 1e-4"
    model = workspace.run_job("train_tagger", "vihos", flags, train=train, dev=dev)
    results = workspace.run_job("tag_spans", "vihos-test", model=model, input=test)
    gold = read_gold(test)
    return score_spans(_read_detections(results), gold) | {
        "f1_marking_nothing": score_offsets([frozenset()] * len(gold), gold)["f1"],
        "card": read_json(model / "toxspans.json"),
    }


_SIZES_FLAGS = f"--base-model {SMALL_ENCODER} --learning-rate 1e-4"
_GENERATION_FLAGS = (
    "--frozen-layers 8 --min-steps 60 --epochs 2 --learning-rate 5e-4 "
    f"--tagger-model {SMALL_ENCODER} --tagger-learning-rate 1e-4"
)
_EXPLAINERS_BY_CLASSIFIER = {
    "bilstm": ("erasure", "lime"),
    "bilstm-leaked": ("erasure", "lime"),
    "bert": ("lime",),
    "toxic-bert": ("erasure",),
    "minilm": ("erasure", "token-erasure"),
}
EXPERIMENTS: dict[str, Callable[[Workspace], Metrics]] = {
    "data": describe_data,
    "word-list": measure_word_list,
    **{name: partial(measure_classifier, name) for name in ("bilstm", "bert", "minilm")},
    **{
        f"{name}-{explainer}": partial(measure_explainer, name, explainer)
        for name, explainers in _EXPLAINERS_BY_CLASSIFIER.items()
        for explainer in explainers
    },
    "semeval": measure_semeval,
    "tagger": measure_tagger,
    "sizes": partial(measure_learning_curve, "sweep_train_size", "sizes", _SIZES_FLAGS),
    "generated": partial(measure_learning_curve, "generate_data", "generated", _GENERATION_FLAGS),
    "vihos": measure_vihos,
}
