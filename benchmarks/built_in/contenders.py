"""The `Detector` options of each compared method, and the training of its model."""

from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.thesis.workspace import Workspace

_COMPONENTS = {"siamese": "siamese", "span": "roberta", "bert-lstm": "bert-lstm"}
"""The ensemble component that is timed for each method."""


def prepare_options(name: str, workspace: Workspace) -> dict[str, Any]:
    """Return the `Detector` options of the contender `name`, after training its model if needed.

    The comment filter is off, so that the metrics are those of the method itself.
    """
    match name:
        case "tagger":
            return {}
        case "lime" | "erasure":
            return {"method": name}
        case "from-lime":
            model = _distil_from_lime(workspace)
        case "lexicon" | "svm" | "spacy":
            model = workspace.train_on_spans("train_baseline", name, f"--method {name}")
        case "ensemble":
            model = _train_quick_ensemble(workspace)
        case _:
            model = _train_quick_ensemble(workspace) / "components" / _COMPONENTS[name] / "fold-0"
    return {"model": model} if name == "from-lime" else {"model": model, "min_toxicity": 0}


def _distil_from_lime(workspace: Workspace) -> Path:
    """Train a tagger without span labels, from LIME's explanations of a comment classifier."""
    comments = pd.read_csv(workspace.get_file("bilstm-train"), keep_default_na=False)
    comments = comments.sample(frac=1, random_state=0)
    comments = comments[(comments["sampling"] != "identity") & (comments["text"].str.len() <= 150)]
    _write_once(comments[:4000][["text"]], workspace.get_file("unlabelled"))
    classifier = workspace.train_classifier("minilm")
    explanations = workspace.detect_spans("lime_spans", "minilm", classifier, "unlabelled")
    return workspace.run_job("distil", "from-lime", teacher=explanations, base_model=classifier)


def _train_quick_ensemble(workspace: Workspace) -> Path:
    """Train the reproduced ensemble's architecture on 60 comments, for timing only."""
    train_file = workspace.get_file("spans-few")
    _write_once(pd.read_csv(workspace.get_file("spans-train"))[:60], train_file)
    flags = "--folds 3 --components albert,roberta,toxic-bert,siamese,bert-lstm"
    overrides = "epochs=1 min-steps=1 toxic-bert.base-model=unitary/toxic-bert"
    return workspace.run_job(
        "train_ensemble", "quick-ensemble", flags, set=overrides, train=train_file
    )


def _write_once(frame: pd.DataFrame, file: Path) -> None:
    if not file.exists():  # A job does not resume if its input was modified.
        frame.to_csv(file, index=False)
