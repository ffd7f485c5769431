"""The steps of deduplication, in this process. The detection job's tests run them on Ray."""

import tempfile
from collections import Counter
from dataclasses import replace
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.trivial import KeywordDetector, KeywordMethod
from toxspans.distributed.detection.worker import ShardTask
from toxspans.methods import parse_method_settings
from toxspans.readers.comments import Comment
from toxspans.results.deduplication import Deduplicator
from toxspans.results.shards import format_part_name, write_shard
from toxspans.results.store import Results
from toxspans.results.workspace import Workspace
from toxspans.storage.location import Location
from toxspans.storage.parquet import read_parquet

TEXTS = st.sampled_from([None, "", "idiot", "Idiot", "an idiot", "😂 idiot\0", "nice", "fine"])
SHARDS = st.lists(st.lists(st.tuples(TEXTS, st.booleans()), min_size=1), min_size=1, max_size=5)


def run_shards(task, names):
    for name in names:
        file = Workspace(task.output).shards / name
        assert "error" not in task({"path": file.path, "bytes": file.read()})


def run_pipeline(shards, *, deduplicate):
    """Return the rows, and how often each text reached the method."""
    with tempfile.TemporaryDirectory() as directory:
        task = ShardTask(
            KeywordDetector,
            parse_method_settings({"method": "lime"}),
            Location.parse(directory),
            "run",
        )
        workspace, names = Workspace(task.output), list(map(format_part_name, range(len(shards))))
        for name, rows in zip(names, shards, strict=True):
            group = [
                Comment(f"{name} {row}", row, name, text, "invalid row" if has_error else None)
                for row, (text, has_error) in enumerate(rows)
            ]
            write_shard(group, workspace.shards / name)
        with mock.patch.object(
            KeywordMethod, "score", autospec=True, side_effect=KeywordMethod.score
        ) as score:
            deduplicator = Deduplicator(workspace)
            if deduplicate and (duplicate_shards := deduplicator.stage_duplicates(names, 30)):
                run_shards(replace(task, output=deduplicator.output), duplicate_shards)
                deduplicator.distribute_results()
            run_shards(task, names)
        parts = [read_parquet((Results(task.output).spans / name).read()) for name in names]
    scored = Counter(text for call in score.call_args_list for text in call.args[1])
    return [part.to_pylist() for part in parts], scored


@settings(max_examples=25)
@given(SHARDS)
def test_each_text_is_scored_once_and_no_row_changes(shards):
    rows, scored = run_pipeline(shards, deduplicate=True)
    assert rows == run_pipeline(shards, deduplicate=False)[0]
    valid_texts = {
        text for shard in shards for text, has_error in shard if text is not None and not has_error
    }
    assert scored.total() == len(valid_texts)


def test_hash_collision_changes_no_result(monkeypatch):
    monkeypatch.setattr("toxspans.results.deduplication.hash", len, raising=False)
    shards = [[("idiot", False), ("Idiot", False)], [("sweet", False), ("idiot", False)]]
    assert run_pipeline(shards, deduplicate=True)[0] == run_pipeline(shards, deduplicate=False)[0]


def test_new_plan_discards_previous_duplicates(tmp_path):
    workspace = Workspace(Location.parse(tmp_path))
    names = [format_part_name(0), format_part_name(1)]
    for texts, expected in ((["a", "a"], {format_part_name(0): 1}), (["a", "b"], {})):
        workspace.delete_plan()
        for name, text in zip(names, texts, strict=True):
            write_shard([Comment("", 0, "", text, None)], workspace.shards / name)
        assert Deduplicator(workspace).stage_duplicates(names, 30) == expected
