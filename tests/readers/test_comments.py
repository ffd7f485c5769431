import json

import pytest

from toxspans.readers.comments import CommentReader, InputSettings
from toxspans.results.shards import read_shard, stage_shards
from toxspans.storage.location import Location
from toxspans.storage.parquet import write_parquet


@pytest.fixture
def large_reader(tmp_path):
    for name in "abc":
        lines = [json.dumps({"text": f"{i:200}" if i % 9 else None}) for i in range(1000)]
        (tmp_path / f"{name}.jsonl").write_text("\n".join(lines))
    return CommentReader(InputSettings(input=tmp_path), Location.parse(tmp_path / "out"))


def test_staged_shards_contain_every_comment_once_and_grow(large_reader, tmp_path):
    shards = stage_shards(large_reader, Location.parse(tmp_path / "out"), 1500)
    staged = [read_shard((tmp_path / "out" / name).read_bytes()) for name in shards]
    assert [comment for shard in staged for comment in shard] == list(large_reader)
    assert list(shards.values()) == list(map(len, staged))
    assert len(staged[-2]) > 4 * len(staged[0])


@pytest.mark.parametrize("is_changed", [False, True])
def test_staging_resumes_unless_the_input_changed(large_reader, tmp_path, monkeypatch, is_changed):
    written_names = []

    def write_or_fail(table, file):
        written_names.append(file.name)
        if len(written_names) == 130:
            raise OSError(28, "No space left on device")
        write_parquet(table, file)

    monkeypatch.setattr("toxspans.results.shards._PROGRESS_SECONDS", 0)
    monkeypatch.setattr("toxspans.results.shards.write_parquet", write_or_fail)
    output = Location.parse(tmp_path / "out")
    with pytest.raises(OSError, match="No space"):
        stage_shards(large_reader, output, 1500)
    if is_changed:
        (tmp_path / "a.jsonl").write_text('{"text": "new"}')
        large_reader = CommentReader(InputSettings(input=tmp_path), output)
    shards = stage_shards(large_reader, output, 1500)
    assert written_names[130] == written_names[0 if is_changed else 129]
    assert [comment for name in shards for comment in read_shard((output / name).read())] == list(
        large_reader
    )
    assert shards == stage_shards(large_reader, output / "uninterrupted", 1500)
