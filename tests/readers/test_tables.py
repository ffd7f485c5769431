import bz2
import gzip
import lzma
import tracemalloc
from compression import zstd

import pytest

from tests.support.input_files import read_comments, read_texts
from toxspans import ToxspansError
from toxspans.readers.tables import MAX_RECORD_CHARACTERS


def compress_with_long_window(content):
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return compressor.compress(content) + compressor.flush()


@pytest.mark.parametrize(
    ("name", "compress"),
    [
        ("RC_2026-03.zst", compress_with_long_window),
        ("RC_2015-01.bz2", bz2.compress),
        ("a.ndjson.xz", lzma.compress),
        ("a.json.gz", gzip.compress),
    ],
)
def test_compressed_file_is_read_unless_truncated(tmp_path, name, compress):
    content = compress(b'{"body": "hi"}\n{"body": "yo"}\n')
    assert read_texts(tmp_path / name, content) == ["hi", "yo"]
    with pytest.raises(ToxspansError, match=name):
        read_comments(tmp_path / name, content[:-5])


@pytest.mark.parametrize(
    ("name", "start", "line_end"),
    [
        ("a.jsonl", '{"text": "', ""),
        ("a.txt", "", ""),
        ("a.csv", "text\n", ""),
        ("a.csv", 'text\n"', '","\n'),
        ("a.txt", "[01/03/2026, 10:00:00] Ann: ", "\n"),
        ("a.xml", "<comments><comment>", ""),
        ("a.xml", '<comments><comment text="', ""),
    ],
)
def test_oversized_record_is_refused_in_bounded_memory(tmp_path, name, start, line_end):
    member = zstd.compress(("a" * 2**16 + line_end).encode())
    content = zstd.compress(start.encode()) + member * (10 * MAX_RECORD_CHARACTERS // 2**16)
    tracemalloc.start()
    try:
        with pytest.raises(ToxspansError, match="over 16,777,216 characters"):
            read_comments(tmp_path / f"{name}.zst", content)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 6 * MAX_RECORD_CHARACTERS
