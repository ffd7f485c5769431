import json

import pytest

from tests.support import tiny_models
from tests.support.input_files import write_input_file
from toxspans import ToxspansError
from toxspans.datasets.labelled import SpanRow
from toxspans.training.settings import ScoreDataSettings, SpanDataSettings
from toxspans.training.splits import read_splits


def test_no_text_is_in_two_splits(labelled_file, tmp_path):
    duplicates = [
        {"text": f" {text.upper()}", "spans": [1]} for text, _ in tiny_models.generate_comments(30)
    ]
    dev = write_input_file(tmp_path, "\n".join(map(json.dumps, duplicates)), "dev.jsonl")
    data = SpanDataSettings(train=labelled_file, dev=str(dev))
    test = [SpanRow(tiny_models.generate_comments(1)[0][0], frozenset())]
    assert list(map(len, read_splits(data, test))) == [370, 29]
    train, held_out = read_splits(SpanDataSettings(train=labelled_file))
    assert (len(train), len(held_out), len({*train, *held_out})) == (360, 40, 400)


def test_single_class_labels_are_rejected(tmp_path):
    file = write_input_file(tmp_path, "text,label\n" + "".join(f"a{i},0\n" for i in range(20)))
    with pytest.raises(ToxspansError, match=r"none of the \d+ training comments"):
        read_splits(ScoreDataSettings(train=str(file)))
