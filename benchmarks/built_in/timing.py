"""Times each method on CivilCom test comments. Run it on an idle machine."""

import subprocess
import tempfile
from typing import Any

import pandas as pd

from benchmarks.built_in.contenders import prepare_options
from benchmarks.common import COMMAND, Metrics, format_flags, time_call, time_interleaved
from benchmarks.data import read_civilcom
from benchmarks.thesis.workspace import Workspace
from toxspans import Detector

_COMMENT_COUNTS = {"tagger": 2000, "lime": 400, "erasure": 400, "lexicon": 9000, "svm": 9000}
_COMMENT_COUNTS |= {"spacy": 1000, "siamese": 2000, "span": 200, "bert-lstm": 100, "ensemble": 20}
"""At most about 20 seconds of work for each method."""
_SINGLE_COMMENT = "You absolute idiot."


def measure_speeds(workspace: Workspace) -> Metrics:
    """Return the comments per second of the loaded tagger and of a transformers pipeline."""
    from transformers import pipeline

    texts = list(_sample_texts(workspace, 320))
    # An untrained head is as fast as a trained one.
    reference = pipeline("token-classification", "google-bert/bert-base-uncased", batch_size=8)
    _, seconds = time_interleaved({"pipeline": reference, "tagger": Detector().detect}, texts, 64)
    return {name: len(texts) / elapsed for name, elapsed in seconds.items()}


def measure_interfaces(workspace: Workspace) -> Metrics:
    """Time each method on one comment from the shell, and on many in Python and as a job."""
    return {
        name: _time_interfaces(prepare_options(name, workspace), _sample_texts(workspace, count))
        for name, count in _COMMENT_COUNTS.items()
    }


def _sample_texts(workspace: Workspace, count: int) -> pd.Series:
    return read_civilcom(workspace.data_directory, "test")["text"].sample(count, random_state=0)


def _time_interfaces(options: dict[str, Any], texts: pd.Series) -> Metrics:
    def time_command(*arguments: str) -> float:
        command = [COMMAND, "detect", *format_flags(options), *arguments]
        return time_call(subprocess.run, command, check=True, capture_output=True)[1]

    detector = Detector(**options)
    detector.detect(_SINGLE_COMMENT)
    with tempfile.TemporaryDirectory() as temp_directory:
        texts.to_csv(file := f"{temp_directory}/comments.csv", index=False)
        return {
            "comments": len(texts),
            "shell": time_command(_SINGLE_COMMENT),
            "python": time_call(detector.detect, texts)[1],
            "job": time_command(f"--input={file}", f"--output={temp_directory}/results"),
        }
