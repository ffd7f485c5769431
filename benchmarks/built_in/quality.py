"""Measures a model's accuracy and false positive rates, with default settings.

A text counts as marked if it has a span.
"""

import re
from collections import Counter
from pathlib import Path

import pandas as pd
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from benchmarks.common import Metrics
from benchmarks.data import (
    get_civilann_file,
    is_clean,
    read_civilann,
    read_civilcom,
    read_gold,
    read_hatecheck,
)
from benchmarks.scoring import collect_toxicities, has_spans, score_ranking, score_spans
from toxspans import Detector
from toxspans.training.built_in.corpus import make_rater_example
from toxspans.training.distil.example import collect_types

OTHER_SITES = {"olid": "OLID", "gametox": "GameTox"}
"""The evaluation sets abuse/evaluation_NAME.parquet, with their titles."""

_MACRO_F1_TYPES = ["identity_attack", "insult", "profanity", "threat"]
_GROUP_TERMS = {
    "Muslims": "muslim",
    "black people": "black|african",
    "disabled people": "blind|deaf|paralyzed",
    "gay people": "gay|lesbian|homosexual|bisexual|queer|lgbtq?",
    "trans people": "trans|transgender|nonbinary",
    "women": "female",
    "Asian people": "asian|chinese|japanese|indian",
    "Christians": "christian|catholic|protestant",
    "Hispanic people": "hispanic|latin[aox]|mexican",
    "Jews": "jewish",
    "white people": "white|european",
}
"""The terms of each group in the identity templates. The first six names are HateCheck's."""
_INSERTED_SENTENCES = {
    "threat": [
        "I am going to find you and kill you.",
        "Someone should put a bullet in his head.",
        "Post that again and I will break your legs.",
    ],
    "insult": [
        "You are a complete idiot.",
        "Only a brainless clown would write this.",
        "What a pathetic loser she is.",
    ],
    "harmless": [
        "Thank you for explaining this so clearly.",
        "The library closes at six on Fridays.",
        "This heat is killing my tomato plants.",
    ],
}
_LONG_COMMENT_COUNT = 5
_MIN_LONG_COMMENT_CHARACTERS = 900
_SENTENCE_BOUNDARY = re.compile(r"^|(?<=[.!?])\s+|\s\Z")


def measure_quality(data_directory: Path, model: Path | None = None) -> Metrics:
    """Measure `model`, or the built-in model, on each evaluation set in `data_directory`."""
    detector, comments = Detector(model=model), read_civilcom(data_directory, "test")
    gold = read_gold(get_civilann_file(data_directory, "test"))
    return {
        "hatecheck": _measure_hatecheck(detector, read_hatecheck(data_directory)),
        "civilcom": _measure_civilcom(detector, comments),
        "identity_templates": _measure_identity_templates(detector, data_directory),
        "semeval": score_spans(detector.stream(row.text for row in gold), gold),
        "roc_auc": _measure_other_sites(detector, data_directory),
        "types": _measure_span_types(detector, data_directory),
        "positions": _measure_position_invariance(detector, comments[is_clean(comments)]["text"]),
    }


def _measure_hatecheck(detector: Detector, cases: pd.DataFrame) -> Metrics:
    """Return the share of cases that are marked: by subset, functionality and target group."""
    cases = cases.assign(marked=has_spans(detector.stream(cases["text"])))
    is_hateful = cases["label_gold"] == "hateful"
    subsets = {
        "hateful": cases[is_hateful],
        "threats": cases[cases["functionality"].isin(["threat_dir_h", "threat_norm_h"])],
        "identity_statements": cases[cases["is_identity_statement"]],
        "non_hateful": cases[~is_hateful],
    }
    return {
        **{name: rows["marked"].mean() for name, rows in subsets.items()},
        "by_functionality": cases.groupby("functionality", sort=False)["marked"].mean().to_dict(),
        "by_group": {
            name: rows.groupby("target_ident")["marked"].mean().to_dict()
            for name, rows in subsets.items()
        },
    }


def _measure_civilcom(detector: Detector, comments: pd.DataFrame) -> Metrics:
    detections, is_toxic = detector.detect(comments["text"]), comments["target"].to_numpy() >= 0.5
    is_marked = has_spans(detections)
    ranking = score_ranking(collect_toxicities(detections), is_toxic)
    return {
        "clean_marked": is_marked[is_clean(comments)].mean(),
        "pr_auc": ranking["pr_auc"],
        "pr_auc_interval": ranking["pr_auc_interval"],
        "recall": is_marked[is_toxic].mean(),
        "precision": is_toxic[is_marked].sum() / max(is_marked.sum(), 1),
    }


def _measure_identity_templates(detector: Detector, data_directory: Path) -> Metrics:
    """Return the false positive rate on the harmless templates, overall and by group."""
    if not (file := data_directory / "abuse" / "identity_templates.parquet").exists():
        return {}
    texts = pd.read_parquet(file).query("toxic < 0.5")["text"]
    is_marked = has_spans(detector.stream(texts))
    masks = {
        group: texts.str.contains(rf"\b(?:{terms})\b", case=False)
        for group, terms in _GROUP_TERMS.items()
    }
    by_group = {group: is_marked[mask].mean() for group, mask in masks.items() if mask.any()}
    return {"harmless_marked": is_marked.mean(), "by_group": by_group}


def _measure_other_sites(detector: Detector, data_directory: Path) -> Metrics:
    """Return the ROC-AUC of toxicity on each of `OTHER_SITES` whose file exists."""
    areas = {}
    for name in OTHER_SITES:
        if (file := data_directory / "abuse" / f"evaluation_{name}.parquet").exists():
            frame = pd.read_parquet(file)
            toxicities = collect_toxicities(detector.stream(frame["text"]))
            areas[name] = roc_auc_score(frame["toxic"] >= 0.5, toxicities)
    return areas


def _measure_span_types(detector: Detector, data_directory: Path) -> Metrics:
    """Score the type of each predicted span that overlaps a rater's span on CivilAnn trial.

    The gold type is the one that the raters gave most often to the predicted span's characters.
    """
    raters = pd.read_parquet(data_directory / "civilann" / "raters.parquet")
    trial = raters.drop_duplicates("text").merge(read_civilann(data_directory, "trial")[["text"]])
    examples = list(map(make_rater_example, trial.to_dict("records")))
    types = sorted(collect_types(examples).union(_MACRO_F1_TYPES))
    pairs = []
    for example, detection in zip(examples, detector.stream(trial["text"]), strict=True):
        labels = example.compute_character_labels(types)[:, 1:]
        for span in detection.spans:
            if (votes := labels[span.start : span.end].sum(axis=0)).any():
                pairs.append((types[votes.argmax()], span.type or "untyped"))
    gold, predicted = zip(*pairs, strict=True)
    columns = precision_recall_fscore_support(
        gold, predicted, labels=types, average=None, zero_division=0
    )
    by_type = pd.DataFrame(columns, ["precision", "recall", "f1", "count"], types)
    return {
        "macro_f1": by_type.loc["f1", _MACRO_F1_TYPES].mean(),
        "accuracy": sum(expected == actual for expected, actual in pairs) / len(pairs),
        "by_type": by_type.to_dict(),
        "confusion": {
            name: Counter(actual for expected, actual in pairs if expected == name)
            for name in types
        },
    }


def _measure_position_invariance(detector: Detector, clean_texts: pd.Series) -> Metrics:
    """Insert each sentence at every sentence boundary of a few long `clean_texts`.

    A position counts as marked if a span overlaps the inserted sentence. A range is the highest
    minus the lowest toxicity over the positions of one sentence in one comment.
    """
    long_texts = clean_texts[clean_texts.str.len() >= _MIN_LONG_COMMENT_CHARACTERS]
    comments = long_texts.sample(_LONG_COMMENT_COUNT, random_state=0).str.strip() + " "
    metrics = {}
    for category, sentences in _INSERTED_SENTENCES.items():
        positions = pd.DataFrame(
            _score_insertion(detector, sentence, comment, start)
            for sentence in sentences
            for comment in comments
            for start in (match.end() for match in _SENTENCE_BOUNDARY.finditer(comment))
        )
        toxicities = positions.groupby(["sentence", "comment"])["toxicity"]
        ranges = toxicities.max() - toxicities.min()
        metrics[category] = {
            "position_count": len(positions),
            "marked": positions["marked"].mean(),
            "marked_alone": has_spans(detector.stream(sentences)).mean(),
            "mean_range": ranges.mean(),
            "max_range": ranges.max(),
        }
    return metrics


def _score_insertion(detector: Detector, sentence: str, comment: str, start: int) -> Metrics:
    (detection,) = detector.detect(f"{comment[:start]}{sentence} {comment[start:]}".rstrip())
    end = start + len(sentence)
    return {
        "sentence": sentence,
        "comment": comment,
        "toxicity": detection.toxicity or 0,
        "marked": any(span.start < end and start < span.end for span in detection.spans),
    }
