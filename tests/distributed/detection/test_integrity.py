"""The detection job on changing input and damaged files. Its tasks run in this process."""

import contextlib
import json
import os
from types import SimpleNamespace

import pytest

from tests.support.jobs import read_rows, run_command
from tests.support.mutations import mutate_bytes, mutate_json
from tests.support.trivial import KeywordDetector
from toxspans import ToxspansError
from toxspans.distributed.detection import job, pipeline, preparation
from toxspans.distributed.detection.worker import load_detector
from toxspans.methods import parse_method_settings
from toxspans.readers.comments import CommentReader, InputSettings
from toxspans.results import shards
from toxspans.results.workspace import Workspace

MUTATION_COUNT = int(os.environ.get("TOXSPANS_TEST_MUTATIONS", 10))
TEXTS = [f"idiot number {index % 7}" for index in range(12)]


@pytest.fixture
def runner(model, tmp_path, monkeypatch):
    """`run` runs a job of 4 shards, and returns those that it processed. It stops at `limit`."""
    state = SimpleNamespace(input=tmp_path / "in.csv", output=tmp_path / "out", on_prepare=list)
    state.input.write_text("\n".join(["text", *TEXTS]))
    settings = parse_method_settings({"method": "lime", "model": model})

    def resolve_settings(detector_type, settings, *_):
        state.on_prepare()
        detector = load_detector(detector_type, settings)
        return preparation.PreparedModel(detector.resolved_settings, True)

    def process_shards(names, task, _):
        for name in names:
            file = Workspace(task.output).shards / name
            if task.output.name == "out":
                if len(state.names) == state.limit:
                    raise KeyboardInterrupt
                state.names.append(name)
            yield task({"path": file.path, "bytes": file.read()})

    def run(limit=None, **options):
        state.names, state.limit = [], limit
        job_settings = job.JobSettings(**{"output": str(state.output)} | options)
        with contextlib.suppress(KeyboardInterrupt):
            job.run_detection(
                InputSettings(input=str(state.input)), job_settings, settings, KeywordDetector
            )
        return state.names

    monkeypatch.setattr(job, "connect_ray", lambda _: contextlib.nullcontext())
    monkeypatch.setattr(job.METHODS["lime"], "MIN_SHARD_CHARACTERS", 100)
    monkeypatch.setattr(preparation, "resolve_settings", resolve_settings)
    monkeypatch.setattr(pipeline, "process_shards", process_shards)
    state.run = run
    return state


def read_files(directory):
    return {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()}


def read_texts(output):
    return [row["text"] for row in read_rows(output)]


@pytest.mark.parametrize("content", [b"text\nnice day\n", b"", b"\xff\0\xfe" * 9, None])
def test_input_that_changes_after_the_start_is_noticed(runner, content):
    runner.run()
    original_files = read_files(runner.output)
    runner.input.write_text("text\nother input\n")
    runner.on_prepare = lambda: (
        runner.input.unlink() if content is None else runner.input.write_bytes(content)
    )
    change = "was deleted" if content is None else "changed"
    with pytest.raises(ToxspansError, match=rf"in\.csv {change} after the job started"):
        runner.run(overwrite=True)
    assert read_files(runner.output) == original_files


def test_rerun_rebuilds_only_the_damaged_part(runner):
    assert len(runner.run()) == 4
    expected_rows = read_rows(runner.output)
    file = runner.output / "spans" / "part-0000001.parquet"
    for variant in [*mutate_bytes(file.read_bytes()), None]:
        file.unlink() if variant is None else file.write_bytes(variant)
        assert runner.run() == [file.name]
        assert read_rows(runner.output) == expected_rows
    assert runner.run() == []


def test_interrupted_rebuild_is_unfinished_and_resumes(runner):
    runner.run()
    (runner.output / "spans" / "part-0000001.parquet").write_bytes(b"")
    runner.run(limit=0)
    assert not (runner.output / "manifest.json").exists()
    assert runner.run() == ["part-0000001.parquet"]


def test_rerun_rebuilds_every_part_of_another_version(runner):
    runner.run()
    file = runner.output / "manifest.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"toxspans_version": "0.0.1"}))
    assert runner.run() == []
    (runner.output / "spans" / "part-0000001.parquet").write_bytes(b"")
    assert len(runner.run()) == 4
    assert read_texts(runner.output) == TEXTS


def test_rerun_rebuilds_the_damaged_record_of_seen_comments(runner, tmp_path):
    runner.run(output=str(tmp_path / "first"))
    runner.run(skip_seen=str(tmp_path / "first"))
    (runner.output / ".toxspans-skipped.parquet").write_bytes(b"")
    options = {"output": str(tmp_path / "third"), "skip_seen": str(runner.output)}
    with pytest.raises(ToxspansError, match=r"skipped\.parquet is damaged .* rebuild it"):
        runner.run(**options)
    runner.run(skip_seen=str(tmp_path / "first"))
    runner.run(**options)
    assert read_texts(tmp_path / "third") == []


def test_resume_survives_damage_to_any_file_but_the_plan(runner, tmp_path):
    runner.run(limit=2)
    files = read_files(runner.output)
    for damaged_file in (file for file in files if file.suffix in (".json", ".parquet")):
        for file in read_files(runner.output):
            file.unlink()
        for file, content in files.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content[:-20] if file == damaged_file else content)
        if damaged_file == runner.output / ".toxspans-work" / "plan.json":
            with pytest.raises(ToxspansError, match=r"plan\.json is damaged .* --overwrite"):
                runner.run()
            continue
        assert len(runner.run()) == 2 + (damaged_file.parent == runner.output / "spans")
        rows = read_rows(runner.output)
        assert [(row["text"], len(row["spans"])) for row in rows] == [(text, 1) for text in TEXTS]


@pytest.mark.parametrize("name", ["manifest.json", ".toxspans-work/plan.json"])
def test_mutated_record_is_recovered_with_overwrite(runner, name):
    limit = None if name == "manifest.json" else 2
    runner.run(limit)
    files = read_files(runner.output)
    content = files[runner.output / name]
    for variant in [*mutate_bytes(content), *mutate_json(content, MUTATION_COUNT)]:
        for file in read_files(runner.output):
            file.unlink()
        for file, original in files.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(variant if file == runner.output / name else original)
        runner.run(overwrite=True)
        assert read_texts(runner.output) == TEXTS


def test_plan_that_omits_a_shard_loses_no_comment(runner):
    runner.run(limit=0)
    file = runner.output / ".toxspans-work" / "plan.json"
    plan = json.loads(file.read_text())
    plan["shards"].popitem()
    file.write_text(json.dumps(plan))
    runner.run()
    assert read_texts(runner.output) == TEXTS


@pytest.mark.parametrize("name", ["progress.json", "part-0000000.parquet"])
def test_staging_restarts_if_its_progress_is_damaged(runner, name, monkeypatch):
    write_shard = shards.write_shard

    def write_or_interrupt(comments, file, *arguments):
        if file.name == "part-0000002.parquet":
            raise KeyboardInterrupt
        write_shard(comments, file, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(shards, "_PROGRESS_SECONDS", 0)
        patch.setattr(shards, "write_shard", write_or_interrupt)
        runner.run()
    file = runner.output / ".toxspans-work" / "shards" / name
    file.write_bytes(file.read_bytes()[:-20])
    runner.run()
    assert read_texts(runner.output) == TEXTS


def test_skipped_files_are_in_the_manifest_and_summary_of_each_run(runner, model, monkeypatch):
    class SkippingReader(CommentReader):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.skipped_files = skipped_files

    monkeypatch.setattr(job, "CommentReader", SkippingReader)
    run_detection = job.run_detection
    monkeypatch.setattr(
        job, "run_detection", lambda *settings: run_detection(*settings, KeywordDetector)
    )
    command = ["detect", f"--input={runner.input}", f"--output={runner.output}", "--model", model]
    runner.names, runner.limit = [], None
    for skipped_files, expected_lines, expected_total in [
        ({"a\x1b.pdf": "unknown format"}, [r"Not read: a\x1b.pdf: unknown format"], "1 file"),
        ({"a\x1b.pdf": "unknown format"}, [r"Not read: a\x1b.pdf: unknown format"], "1 file"),
        ({"b": "empty", "c": "empty"}, ["Not read: b: empty", "Not read: c: empty"], "2 files"),
    ]:
        *lines, summary = run_command(*command).stdout.splitlines()
        assert lines == expected_lines
        assert f", {expected_total} not read. Open " in summary
        manifest = json.loads((runner.output / "manifest.json").read_text())
        assert manifest["skipped_files"] == skipped_files
    assert len(runner.names) == 4
