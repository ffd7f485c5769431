"""A damaged model directory gives a one-line `ToxspansError`, or still works."""

import contextlib
import json
import os
import shutil
from pathlib import Path

import pytest

from tests.support.mutations import mutate_bytes, mutate_json
from toxspans import Detector, ToxspansError
from toxspans.datasets.probabilities import FoldProbabilities
from toxspans.storage.location import Location

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1"
MUTATION_COUNT = int(os.environ.get("TOXSPANS_TEST_MUTATIONS", 8))


@pytest.mark.parametrize(
    "pattern",
    [
        "joint/*",
        "bilstm/*",
        "lexicon/*",
        "ensemble/config.json",
        "ensemble/components/span/fold-0/[cm]*",
        "ensemble/components/bert-lstm/fold-0/[cm]*",
    ],
)
def test_mutated_file_gives_no_other_exception(pattern, tmp_path):
    path = Path(pattern)
    directory = shutil.copytree(FIXTURES / path.parent, tmp_path / "model")
    failures = []
    for file in sorted(directory.glob(path.name.replace("*", "[!.]*", 1))):
        content = file.read_bytes()
        variants = list(mutate_bytes(content))
        if file.suffix == ".json":
            variants += mutate_json(content, MUTATION_COUNT)
        for variant in variants:
            file.write_bytes(variant)
            try:
                Detector(model=directory, min_toxicity=0).detect("an idiot ☃")
            except ToxspansError as error:
                assert "\n" not in str(error)
            except Exception as error:
                failures.append(f"{file.name}: {error!r}")
        file.write_bytes(content)
    assert failures == []


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("joint/config.json", {"id2label": {"a": "toxic"}}, "id2label must be integers"),
        ("joint/toxspans.json", {"thresholds": {"toxic": []}}, "toxspans.json is damaged"),
        ("lexicon/config.json", {"words": ["idiot"]}, r"scores has the shape \(3,\)"),
        ("bilstm/config.json", {"id2label": {"0": "a", "1": "toxic"}}, "1 outputs for 2 labels"),
        ("ensemble/config.json", {"components": {"span": []}}, "same number of folds"),
    ],
)
def test_inconsistent_directory_is_rejected(name, changes, message, tmp_path):
    directory = shutil.copytree((FIXTURES / name).parent, tmp_path / "model")
    file = directory / Path(name).name
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))
    with pytest.raises(ToxspansError, match=message):
        Detector(model=directory).detect("an idiot")


def test_mutated_fold_probabilities_give_no_other_exception(tmp_path):
    content = (FIXTURES / "ensemble/components/span/fold-0.parquet").read_bytes()
    for variant in mutate_bytes(content, 10 * MUTATION_COUNT):
        (tmp_path / "fold-0.parquet").write_bytes(variant)
        with contextlib.suppress(ToxspansError):
            FoldProbabilities.read(Location.parse(tmp_path / "fold-0.parquet"))
