import contextlib

import pyarrow as pa
import pyarrow.parquet as pq

from toxspans.storage.location import Location
from toxspans.storage.parquet import load_parquet, read_parquet, write_parquet

TABLE = pa.table({"text": ["crc32:00000000", "b"], "score": [0.9, 0.1]}, metadata={"a": "1"})


def test_no_bit_flip_changes_a_table_silently(tmp_path):
    write_parquet(TABLE, file := Location.parse(tmp_path / "a.parquet"))
    content = file.read()
    for index in range(len(content)):
        damaged = bytearray(content)
        damaged[index] ^= 1 << index % 8
        with contextlib.suppress(ValueError):
            assert read_parquet(bytes(damaged)).equals(TABLE)


def test_file_is_standard_parquet_and_can_be_rewritten(tmp_path):
    write_parquet(TABLE, file := Location.parse(tmp_path / "a.parquet"))
    assert pq.read_table(file.path).equals(TABLE)
    assert load_parquet(file).schema.metadata == {b"a": b"1"}
    write_parquet(load_parquet(file)[:1], file)
    assert load_parquet(file).equals(TABLE[:1])
    pq.write_table(pq.read_table(file.path), file.path)
    assert load_parquet(file).equals(TABLE[:1])
