import datetime

import pyarrow as pa
import pyarrow.parquet as pq

from toxspans.readers.comments import CommentReader, InputSettings
from toxspans.results.shards import read_shard, stage_shards
from toxspans.storage.location import Location


def test_kept_columns_preserve_values_and_types(tmp_path):
    forum_results = datetime.date(2026, 5, 1)
    table = pa.table({"text": ["a"], "day": [forum_results], "votes": [3], "zip": [7]})
    pq.write_table(table, tmp_path / "a.parquet")
    (tmp_path / "b.csv").write_text("text,zip,zip\nb,007,x\n")
    last_line = (
        '{"text": "c", "votes": -2, "late": {"a": [1.50, true]}, "big": 12345678901234567890}'
    )
    (tmp_path / "c.jsonl").write_text('{"text": "filler"}\n' * 1500 + last_line)
    comments = CommentReader(
        InputSettings(input=tmp_path, keep_columns="*"), Location.parse(tmp_path / "o")
    )
    shards = stage_shards(comments, Location.parse(tmp_path / "o"), 1500)
    staged = [
        comment for name in shards for comment in read_shard((tmp_path / "o" / name).read_bytes())
    ]
    assert [
        {name: value for name, value in staged[i].input.items() if value} for i in (0, 1, -1)
    ] == [
        {"day": forum_results, "votes": 3, "zip": "7"},
        {"zip": "007", "zip (column 3)": "x"},
        {"votes": -2, "late": '{"a": [1.50, true]}', "big": "12345678901234567890"},
    ]
