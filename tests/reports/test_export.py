import pytest

from tests.support.exports import TOXIC_IDS, read_jsonl, run_export
from tests.support.jobs import read_rows, run_command
from toxspans.results.store import Results
from toxspans.storage.location import Location


def test_rows_have_flags_priority_and_kept_columns(forum_results):
    rows = {row["id"]: row for row in read_rows(forum_results)}
    assert {name for name, row in rows.items() if row["spans"]} == TOXIC_IDS
    expected_flags = {"removed": ["removed"], "tagalog": ["language"], "link": ["unreadable"]}
    assert {name: row["flags"] for name, row in rows.items() if row["flags"]} == expected_flags
    assert rows["quoted"]["spans"][0]["quoted"]
    assert rows["quoted"]["priority"] == rows["quoted"]["toxicity"] / 2
    assert rows["emoji"]["priority"] == rows["emoji"]["toxicity"]
    assert rows["clean"]["input"] == {"link": "https://example.org/clean", "votes": "001"}


def test_jsonl_holds_all_rows_with_control_characters_escaped(forum_results, tmp_path):
    file = run_export(forum_results, tmp_path / "all.jsonl")
    assert read_jsonl(file) == [
        row | {"labels": dict(row["labels"])} for row in read_rows(forum_results)
    ]
    assert not {"\x1b", "\x9b", "\u202e"} & set(file.read_text())


def test_top_selects_rows_by_priority(forum_results, tmp_path):
    rows = read_jsonl(run_export(forum_results, tmp_path / "top.jsonl", "--top=9"))
    assert {row["id"] for row in rows} == TOXIC_IDS
    assert rows[-1]["id"] == "quoted"


def test_threshold_overrides_change_the_exported_spans(forum_results, tmp_path):
    def export_rows(*flags):
        return read_jsonl(run_export(forum_results, tmp_path / "rows.jsonl", "--overwrite", *flags))

    rows = export_rows("--top=9", "--threshold=1")
    assert [(row["spans"], row["flags"]) for row in rows] == [([], ["no-span"])] * 9
    stored_threshold = Results(Location.parse(forum_results)).manifest.thresholds.threshold
    assert export_rows(f"--threshold={stored_threshold}") == export_rows()
    rows = export_rows("--threshold=-1", "--relative-threshold=0")
    assert rows[6]["spans"][-1]["text"].endswith("you idiot")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export", "--output={tmp}/existing.csv"], "exists"),
        (["report", "--output={tmp}/existing.csv"], "exists"),
        (["export", "--output={day}/manifest.json", "--overwrite"], "of the results' own"),
        (["export", "--output={tmp}/a.txt"], "set --format"),
        (["export", "--output={tmp}/a.txt", "--format=semeval", "--top=1"], "drop --top"),
        (["export", "--output={tmp}/a.csv", "--min-toxicity=0"], "were not explained"),
        (["report", "--gold={tmp}/existing.csv"], "row 0, counting from 0, is not in the results"),
    ],
)
def test_invalid_request_is_rejected_without_writing(forum_results, tmp_path, arguments, message):
    content = "text,spans\nother,[]"
    (tmp_path / "existing.csv").write_text(content)
    command, *flags = (argument.format(tmp=tmp_path, day=forum_results) for argument in arguments)
    assert message in run_command(command, forum_results, *flags, status=2).stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == [content]
