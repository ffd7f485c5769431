import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.input_files import get_ids_and_texts, read_comments


@pytest.mark.parametrize("create_writer", [pa.ipc.new_stream, pa.ipc.new_file])
def test_saved_hugging_face_data_set_is_read(tmp_path, create_writer):
    table = pa.table({"id": [1, 2], "text": ["hi", "yo"]})
    with create_writer(tmp_path / "data-00000-of-00001.arrow", table.schema) as writer:
        writer.write_table(table)
    (tmp_path / "dataset_info.json").write_text('{"features": {"text": {"dtype": "string"}}}')
    (tmp_path / "state.json").write_text('{"_data_files": [{"filename": "data.arrow"}]}')
    assert get_ids_and_texts(read_comments(tmp_path)) == [("1", "hi"), ("2", "yo")]


def test_parquet_replies_are_rows_and_keep_column_types(tmp_path):
    day = datetime.date(2026, 5, 1)
    records = [
        {"id": 1, "text": "hi", "day": day, "replies": [{"id": 2, "text": "yo", "day": "x"}]}
    ]
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "a.parquet")
    comments = read_comments(tmp_path / "a.parquet", keep_columns="day")
    assert get_ids_and_texts(comments) == [("1", "hi"), ("2", "yo")]
    assert [comment.input for comment in comments] == [{"day": day}, {"day": None}]
