import contextlib
import gzip
import io
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from tests.support.input_files import read_comments
from toxspans import ToxspansError

TABLE = pa.Table.from_pylist([{"id": 1, "text": "hi", "replies": [{"text": "yo"}]}])


def make_parquet(stream):
    pq.write_table(TABLE, stream)


def make_arrow(stream):
    with pa.ipc.new_stream(stream, TABLE.schema) as writer:
        writer.write_table(TABLE)


def make_workbook(stream):
    with xlsxwriter.Workbook(stream, {"in_memory": True}) as workbook:
        workbook.add_worksheet().write_column(0, 0, ["text", "hi"])


SAMPLES = {
    "a.parquet": make_parquet,
    "a.arrow": make_arrow,
    "a.xlsx": make_workbook,
    "a.csv.gz": gzip.compress(b"text\nhi\n", mtime=0),
    "a.tsv": b'id\ttext\n1\t"a\nb"\n2\t"c\n',
    "a.json": b'[{"id_str": "1", "text": ["a", {"text": "b"}], "replies": [{"text": "c"}]}]',
    "a.xml": b'<a><post dsq:id="1"><message>hi</message><thread dsq:id="2"/></post></a>',
    "a.txt": b"[01/03/2026, 10:00:00] Ann: hi\nyo\n",
}


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_file_raises_only_toxspans_error(tmp_path, name):
    content = SAMPLES[name]
    if callable(content):
        stream = io.BytesIO()
        content(stream)
        content = stream.getvalue()
    generator = random.Random(0)
    for _ in range(40):
        offset = generator.randrange(len(content))
        replaced = content[:offset] + generator.randbytes(1) + content[offset + 1 :]
        for damaged in (replaced, content[:offset]):
            with contextlib.suppress(ToxspansError):
                read_comments(tmp_path / name, damaged, keep_columns="*")


def test_deep_nesting_is_an_error(tmp_path):
    content = '[{"text": ' + "[" * 5000 + "]" * 5000 + "}]"
    with pytest.raises(ToxspansError, match="nests too deeply"):
        read_comments(tmp_path / "a.json", content)
