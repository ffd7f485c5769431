import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.input_files import get_ids_and_texts, read_comments
from toxspans import ToxspansError


@settings(max_examples=40)
@given(
    st.lists(st.text() | st.sampled_from(["NA", "null", "007", "a\r\nb", '"']), max_size=6),
    st.sampled_from(",;\t"),
)
def test_every_format_preserves_ids_and_texts(tmp_path_factory, texts, delimiter):
    directory = tmp_path_factory.mktemp("formats")
    rows = [(f"00{i}", text) for i, text in enumerate(["first", *texts])]
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([("id", "text"), *rows])
    records = [{"id": name, "text": text} for name, text in rows]
    pq.write_table(pa.Table.from_pylist(records), directory / "a.parquet")
    lines = "\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    assert get_ids_and_texts(read_comments(directory / "a.csv", buffer.getvalue())) == rows
    assert get_ids_and_texts(read_comments(directory / "a.jsonl", lines)) == rows
    assert get_ids_and_texts(read_comments(directory / "a.parquet")) == rows
    assert (
        get_ids_and_texts(read_comments(directory / "a.json", json.dumps(records, indent=1)))
        == rows
    )
    assert get_ids_and_texts(read_comments(directory / "b.json", lines)) == rows
    assert (
        get_ids_and_texts(read_comments(directory / "b.csv", buffer.getvalue().encode("utf-16")))
        == rows
    )


def test_malformed_record_keeps_its_row_and_reports_its_line(tmp_path):
    comments = read_comments(tmp_path / "a.csv", 'id,text\n1,"a\nb"\n2,no,quotes\n3,fine\n')
    assert [comment.error for comment in comments] == [None, "line 4 has 3 fields, not 2", None]
    lines = [
        '{"text": 1.50, "id": 7}',
        "{oops",
        '{"text": [{"a": 1}]}',
        "{}",
        r'{"text": "a\ud83d"}',
    ]
    comments = read_comments(tmp_path / "a.jsonl", "\n".join(lines))
    assert [comment.text for comment in comments] == ["1.50", None, None, None, "a\ufffd"]
    assert [comment.id for comment in comments[:2]] == ["7", "a.jsonl:1"]
    assert "line 2" in comments[1].error
    assert "not list" in comments[2].error


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", "Export\nwho;what\n1;2\n", {}, "--text-column to one of 'who', 'what'"),
        ("a.csv", "said,kind\nhi,post\nyo,comment\nok,post\n", {}, "one of 'said', 'kind'"),
        ("a.csv", "text,body\na,b\n", {}, "several columns"),
        ("a.csv", "text\na\n", {"id_column": "key"}, "no column 'key'"),
        ("a.csv", 'id,text\n1,ok\n2,"open\n3,more\n', {}, "quoting is broken from line 3"),
        ("a.csv", "text\nà é ü\n".encode() * 9 + b"\x81\xe9", {}, "--encoding"),
        ("a.json", '[{"text": "a"},\n{"text"}]', {}, "not JSON: .* line 2"),
        ("a.json", '{"a": [{"text": "x", "body": "y"}]}', {}, "several columns"),
        ("a.csv", "id,text\n", {}, "no comments"),
        ("a.json", '{"id": "v", "comments": []}', {}, "--text-column"),
        ("a.jsonl", '{"said": "x"}\n{oops', {}, "one of 'said'"),
        ("a.zip", "PK", {}, "extract it"),
        ("a.json", '[{"post": {"said": "x"}}]', {}, "one of 'post', 'post.said'"),
        ("a.xlsx", "text\n", {}, "cannot read it as a spreadsheet"),
        ("a.csv", "text,url\na,b\n", {"keep_columns": "link"}, "no column 'link'"),
        ("a.csv", "", {}, "empty"),
        ("a.parquet", "text\n", {}, "a.parquet"),
        ("a.docx", "text\n", {}, "known format"),
    ],
)
def test_invalid_file_error_names_the_cause(tmp_path, name, content, options, message):
    with pytest.raises(ToxspansError, match=message):
        read_comments(tmp_path / name, content, **options)
