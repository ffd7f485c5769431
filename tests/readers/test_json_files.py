import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.input_files import get_ids_and_texts, read_comments, read_texts, write_input_file
from toxspans.readers.columns import make_text_column
from toxspans.readers.registry import read_records

YOUTUBE = {"id": "7", "snippet": {"textDisplay": "<b>hi</b>", "textOriginal": "hi"}}


@pytest.mark.parametrize(
    "export",
    [
        {"items": [{"id": "7", "snippet": {"videoId": "v", "topLevelComment": YOUTUBE}}]},
        {"data": {"children": [{"kind": "t1", "data": {"id": "7", "body": "hi"}}]}},
        {"response": [{"author": {"id": 1}, "id": "7", "message": "<p>hi", "raw_message": "hi"}]},
        {"id": "v", "formats": [{"id": 1}], "comments": [{"id": "7", "text": "hi"}]},
        [{"author": {"id": 1}, "comment": {"id": 7, "text": "hi"}}],
    ],
)
def test_platform_exports_are_read_without_options(tmp_path, export):
    assert get_ids_and_texts(read_comments(tmp_path / "a.json", json.dumps(export))) == [
        ("7", "hi")
    ]


def test_nested_fields_are_selected_by_dotted_path(tmp_path):
    records = [{"by": {"id": "x"}, "post": {"said": "hi"}}, {"by": None, "post": None}]
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "a.parquet")
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    for name in ("a.parquet", "a.jsonl"):
        comments = read_comments(tmp_path / name, text_column="post.said", keep_columns="by.id")
        assert get_ids_and_texts(comments) == [(f"{name}:0", "hi"), (f"{name}:1", None)]
        assert [comment.input for comment in comments] == [{"by.id": "x"}, {"by.id": None}]


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "records"])
@pytest.mark.parametrize("index", [[0, 1], ["r1", "r2"]])
def test_pandas_json_is_read_by_row(tmp_path, orient, index):
    frame = pd.DataFrame({"id": ["a", "b"], "text": ["hi", "yo"]}, index=index)
    comments = read_comments(tmp_path / "a.json", frame.to_json(orient=orient))
    assert get_ids_and_texts(comments) == [("a", "hi"), ("b", "yo")]


def test_concatenated_documents_are_all_read(tmp_path):
    pages = (json.dumps({"data": [{"text": text}]}, indent=1) for text in ("hi", "yo"))
    assert read_texts(tmp_path / "a.json", "".join(pages)) == ["hi", "yo"]


def test_labelled_file_reader_ignores_nested_records(tmp_path):
    records = [{"text": "hi", "replies": [{"text": "yo"}]}]
    file = write_input_file(tmp_path, json.dumps(records), "a.json")
    assert [record.values for record in read_records(file, [make_text_column()])] == [["hi"]]
