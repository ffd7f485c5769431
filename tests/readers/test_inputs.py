import pytest

from tests.support.input_files import read_comments
from toxspans import ToxspansError
from toxspans.readers.comments import CommentReader, InputSettings
from toxspans.storage.location import Location


def test_directory_is_read_in_order_and_excludes_results(tmp_path):
    result_files = "may/manifest.json", "may/spans/part-0000000.parquet"
    for name in (
        "b.csv",
        "a/c.csv",
        "out/d.csv",
        ".hidden.csv",
        "notes.md",
        "~$b.xlsx",
        *result_files,
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text("text\nhi\n")
    assert [(comment.source, comment.row) for comment in read_comments(tmp_path)] == [
        ("a/c.csv", 0),
        ("b.csv", 0),
    ]
    assert [comment.source for comment in read_comments(tmp_path / "*.csv")] == ["b.csv"]
    assert [comment.source for comment in read_comments(tmp_path / "**" / "[bc].csv")] == [
        "a/c.csv",
        "b.csv",
    ]


def test_files_without_comments_are_skipped_and_named(tmp_path):
    contents = {
        "general/day.json": '[{"type": "message", "ts": "1.0", "text": "hi"}]',
        "users.json": '[{"id": "U1", "name": "a"}]',
        "logs.json": "[]",
        "header.csv": "id,text\n",
        "photo.jpg": "",
        "app.js": "alert(1)",
        "sitemap.xml": "<urlset><url/></urlset>",
        ".hidden": "",
        "out/report.html": "",
    }
    for name, content in contents.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    settings, output = InputSettings(input=tmp_path), Location.parse(tmp_path / "out")
    reader = CommentReader(settings, output)
    assert list(reader.files) == list(reader.identity["input"]) == ["general/day.json"]
    expected_reasons = {
        "app.js": "X archive",
        "header.csv": "no comments",
        "logs.json": "empty",
        "photo.jpg": "known format",
        "sitemap.xml": "no element is a comment",
        "users.json": "--text-column",
    }
    assert list(reader.skipped_files) == list(expected_reasons)
    assert all(reason in reader.skipped_files[name] for name, reason in expected_reasons.items())

    (tmp_path / "general/day.json").unlink()
    with pytest.raises(ToxspansError, match=r"none of the 6 files .* users\.json"):
        CommentReader(settings, output)


def test_damaged_file_stops_a_directory(tmp_path):
    (tmp_path / "a.csv").write_text("text\nhi\n")
    (tmp_path / "b.json").write_text('[{"text": "you idi')
    with pytest.raises(ToxspansError, match=r"b\.json: it is not JSON"):
        read_comments(tmp_path)
