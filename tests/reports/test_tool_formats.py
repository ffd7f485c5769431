import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.exports import make_gold_records, read_jsonl, run_export
from tests.support.jobs import run_command
from toxspans.datasets.annotations import Utf16Offsets
from toxspans.datasets.labelled import read_span_rows
from toxspans.errors import ToxspansError
from toxspans.storage.location import Location


def assert_offsets_match(file, directory):
    expected = [set(record["spans"]) for record in make_gold_records(directory)]
    assert [row.offsets for row in read_span_rows(Location.parse(file))] == expected


def test_masked_export_hides_spans_and_shows_flags(forum_results, tmp_path):
    lines = (
        run_export(forum_results, tmp_path / "masked.txt", "--format=masked")
        .read_text()
        .splitlines()
    )
    assert lines[:3] == ["😂😂 what an *****", "thanks for the article", "> you *****\\nnice day"]
    assert lines[4].startswith("[unjudged: language] Napakatanga")


def test_semeval_export_scores_the_same_as_the_results(forum_results, tmp_path):
    gold_file = tmp_path / "gold.json"
    gold_file.write_text(json.dumps(make_gold_records(forum_results)))
    for predictions in (
        run_export(forum_results, tmp_path / "spans-pred.txt", "--format=semeval"),
        forum_results,
    ):
        process = run_command("evaluate", f"--predictions={predictions}", f"--gold={gold_file}")
        assert "official F1      1.00000" in process.stdout


def test_doccano_export_round_trips_with_utf16_offsets(forum_results, tmp_path):
    file = run_export(forum_results, tmp_path / "doccano.jsonl", "--format=doccano")
    assert read_jsonl(file)[0]["label"] == [[13, 18, "toxic"]]
    assert_offsets_match(file, forum_results)


def test_perspective_export_has_attribute_names_and_utf16_offsets(forum_results, tmp_path):
    file = run_export(forum_results, tmp_path / "perspective.jsonl", "--format=perspective")
    response = read_jsonl(file)[0]
    assert (response["languages"], response["clientToken"]) == (["en"], "emoji")
    attributes = response["attributeScores"]
    toxicity, threat = attributes["TOXICITY"], attributes["THREAT"]
    assert [(span["begin"], span["end"]) for span in toxicity["spanScores"]] == [(13, 18)]
    assert threat["summaryScore"]["value"] < 0.5 < toxicity["summaryScore"]["value"]


def test_label_studio_export_round_trips_with_code_point_offsets(forum_results, tmp_path):
    file = run_export(forum_results, tmp_path / "studio.json", "--format=label-studio")
    tasks = json.loads(file.read_text())
    expected_region = {"start": 11, "end": 16, "text": "idiot", "labels": ["toxic"]}
    assert tasks[0]["predictions"][0]["result"][0]["value"] == expected_region
    cancelled = {"was_cancelled": True, "result": []}
    annotated = [
        task | {"id": 1, "annotations": [*task["predictions"], cancelled]} for task in tasks
    ]
    file.write_text(json.dumps(annotated))
    assert_offsets_match(file, forum_results)
    file.write_text(json.dumps([*annotated, tasks[0] | {"annotations": []}]))
    with pytest.raises(ToxspansError, match="no finished annotation"):
        read_span_rows(Location.parse(file))


@given(st.text(), st.data())
def test_utf16_offsets_convert_in_both_directions(text, data):
    code_point_offset = data.draw(st.integers(0, len(text)))
    code_unit_offset = len(text[:code_point_offset].encode("utf-16-le")) // 2
    assert Utf16Offsets(text).to_code_units(code_point_offset) == code_unit_offset
    assert Utf16Offsets(text).to_code_points(code_unit_offset) == code_point_offset
