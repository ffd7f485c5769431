import json
import re

import pytest

from tests.support import tiny_models
from tests.support.training import QUICK_OPTIONS
from toxspans.storage.location import Location
from toxspans.training.distil.dataset import read_examples
from toxspans.training.settings import JointSettings, parse_task_settings
from toxspans.training.tasks import prepare_training, save_model, train_in_process

TYPE_BY_WORD = {"idiot": "Insult", "moron": "Insult", "stupid": "Other"}


@pytest.fixture(scope="session")
def write_rows(tmp_path_factory):
    """A function that writes dicts to a new JSON Lines file, and returns its path."""

    def write_json_lines(rows):
        file = tmp_path_factory.mktemp("rows") / "rows.jsonl"
        file.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return str(file)

    return write_json_lines


@pytest.fixture(scope="session")
def joint_model(base_model, write_rows, tmp_path_factory):
    """The directory of a tiny joint model with the types `insult` and `other`."""

    def make_rater_row(text):
        spans = [
            {"start": match.start(), "end": match.end(), "type": TYPE_BY_WORD[match[0]]}
            for match in re.finditer("|".join(TYPE_BY_WORD), text)
        ]
        return {"text": text, "raters": [spans, [], spans]}

    directory = tmp_path_factory.mktemp("joint")
    options = {
        "train": write_rows(make_rater_row(text) for text, _ in tiny_models.generate_comments(400)),
        "dev_comments": tiny_models.write_labelled_file(directory / "dev.jsonl", 60, seed=1),
        "base_model": base_model,
        "min_steps": 200,
        "epochs": 1,
    }
    settings = parse_task_settings(JointSettings, QUICK_OPTIONS | options)
    plan, table = prepare_training(settings, *read_examples(settings.data, seed=0))
    save_model(plan, train_in_process(plan, table), Location.parse(directory / "model"))
    return directory / "model"
