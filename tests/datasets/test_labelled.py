import json

import pytest

from tests.support.input_files import write_input_file
from toxspans import ToxspansError
from toxspans.cli import main
from toxspans.datasets.labelled import SpanRow, parse_weight, read_score_rows, read_span_rows


@pytest.mark.parametrize("spans", [[4, 5, 6], [[4, 7]], [{"start": 4, "end": 7, "text": "oaf"}]])
def test_spans_may_be_offsets_or_ranges(tmp_path, spans):
    file = write_input_file(tmp_path, json.dumps({"text": "you oaf", "spans": spans}), "in.jsonl")
    assert read_span_rows(file) == [SpanRow("you oaf", frozenset({4, 5, 6}))]


def test_labels_may_be_words_or_have_a_decimal_comma(tmp_path):
    file = write_input_file(tmp_path, "Export\n\nComment;TOXIC\na;0,75\n;\nb;TRUE\nc; no \nd;1\n")
    assert [row.target for row in read_score_rows(file)] == [0.75, 1, 0, 1]


@pytest.mark.parametrize("label", ["", "2", "-1", "nan", "maybe"])
def test_invalid_label_error_names_the_row(tmp_path, label):
    with pytest.raises(ToxspansError, match="row 1: expected a label from 0 to 1"):
        read_score_rows(write_input_file(tmp_path, f"text,label\na,1\nb,{label}\n"))


def test_every_invalid_row_is_reported_before_training(base_model, tmp_path, capsys):
    file = write_input_file(
        tmp_path, 'text,spans\nab,[2]\nab,[1]\nab,oops\nab,"[[1, 0]]"\nab,"[[0, 99999999999]]"\n'
    )
    flags = [f"--train={file}", f"--base-model={base_model}", f"--output={tmp_path}/out"]
    assert main(["train-tagger", *flags]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    for error in ("0: offset 2 is past", "2: expected a list", "3: expected a span", "4: offset"):
        assert f"row {error}" in line
    warnings = []
    assert read_span_rows(file, warn=warnings.append) == [SpanRow("ab", frozenset({1}))]
    assert "row 3" in warnings[0]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("0,5", 0.5),
        ("0,125", 0.125),
        ("10,8333", 10.8333),
        ("1,5", 1.5),
        ("1234,567", 1234.567),
        ("1.000", 1),
        (" 1000 ", 1000),
        (0, 0),
    ],
)
def test_parse_weight_accepts_unambiguous_numbers(value, expected):
    assert parse_weight(value) == expected


@pytest.mark.parametrize("value", ["1,000", " 12,500 ", "+999,999"])
def test_parse_weight_rejects_an_ambiguous_comma(value):
    with pytest.raises(ToxspansError, match="is ambiguous"):
        parse_weight(value)


@pytest.mark.parametrize("value", [None, "", "-1", "inf", "nan", "1,000,000", "1,000.5"])
def test_parse_weight_rejects_invalid_numbers(value):
    with pytest.raises(ToxspansError, match="expected a weight of 0 or more"):
        parse_weight(value)


def test_ambiguous_weight_error_names_the_row_value_and_fix(tmp_path):
    file = write_input_file(tmp_path, "text;label;weight\na;1;0,5\nb;0;1,000\n")
    with pytest.raises(ToxspansError, match=r"row 1: .*'1,000'.*write 1000 or 1\.000"):
        read_score_rows(file, weight_column="weight")
