"""The detection job: validate, stage, detect, and write the manifest last. A rerun resumes it."""

import time
import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from toxspans.detector import Detector
from toxspans.distributed.detection import integrity
from toxspans.distributed.detection.record import JobRecord, JobRequest, find_resumable_record
from toxspans.distributed.detection.worker import ShardTask
from toxspans.distributed.output import OutputSettings
from toxspans.distributed.runtime import connect_ray
from toxspans.errors import ToxspansError
from toxspans.methods import METHODS, parse_method_settings
from toxspans.methods.base import MethodSettings
from toxspans.progress import create_progress_bar, log_warning
from toxspans.readers.comments import CommentReader, InputSettings
from toxspans.reports.page import render_report
from toxspans.reports.terminal import escape_control_characters
from toxspans.results.deduplication import Deduplicator
from toxspans.results.manifest import Manifest
from toxspans.results.seen import UnseenComments
from toxspans.results.shards import stage_shards
from toxspans.results.store import Results, count_rows
from toxspans.results.workspace import Workspace
from toxspans.settings import flatten_settings, setting
from toxspans.spans import Detection
from toxspans.storage.location import Location
from toxspans.storage.lock import lock_directory
from toxspans.storage.parquet import write_parquet
from toxspans.version import VERSION

_MAX_SAMPLED_FILES = 32


@dataclass(frozen=True, kw_only=True)
class JobSettings(OutputSettings):
    """The options of a detection job that concern neither its input nor its method."""

    skip_seen: str | None = setting(None, "a previous job's output, whose comments are skipped")
    workers: int | None = setting(
        None, "the maximum number of concurrent tasks (default: all that the cluster fits)", low=1
    )


def run_detection(
    input_settings: InputSettings,
    job_settings: JobSettings,
    method_settings: MethodSettings,
    detector_type: type[Detector] = Detector,
) -> Results:
    """Score every comment of the input on Ray, and write the results and their report.

    An interrupted job with the same input and settings resumes, and a finished one is left as is.
    In both, a result file that is damaged or missing is rebuilt.

    Args:
        input_settings: The files to read.
        job_settings: The output directory and the limit on workers.
        method_settings: How to score the comments.
        detector_type: The class that workers instantiate.

    Raises:
        ToxspansError: The input, model or output is invalid, the input changed while it was read,
            the output is locked or belongs to a different job, or a task failed.
    """
    start_time = time.perf_counter()
    if input_settings.input is None or job_settings.output is None:
        raise ToxspansError("both --input and --output are needed")
    results = Results(job_settings.get_directory())
    workspace = Workspace(results.directory)
    reader = CommentReader(input_settings, results.directory)
    _validate_output(results, reader, job_settings)
    comments: CommentReader | UnseenComments = reader
    if job_settings.skip_seen:
        comments = UnseenComments(reader, Results(Location.parse(job_settings.skip_seen)))
    method_type = METHODS[method_settings.method]
    settings = method_type.pin_model(method_settings)
    request = JobRequest.describe(comments, method_settings)

    with lock_directory(results.directory) as check_lock:
        record = find_resumable_record(results, request, settings, job_settings.overwrite)
        if record and record.is_finished:
            if not (damage := integrity.describe_damage(results, record.counts)):
                workspace.delete()
                _update_skipped_files(results, reader)
                return results
            log_warning(f"{escape_control_characters(damage)}: rebuilding it")
            if record.toxspans_version != VERSION:  # Its scores may differ from this version's.
                record = None
        if record:
            # The model's path may have changed, but its revision is the same.
            record = replace(record, settings={**record.settings, "model": settings.scorer.model})
            settings = parse_method_settings(record.settings)
        with connect_ray(job_settings.workers):
            from toxspans.distributed.detection.preparation import resolve_settings

            min_characters = method_type.MIN_SHARD_CHARACTERS
            is_staged = bool(record and integrity.is_staged(results, record.shards or {}))
            if record is None:
                workspace.delete_plan()
            elif not is_staged:
                workspace.delete_progress()
            task_count = _estimate_shard_count(reader, min_characters)
            prepared = resolve_settings(detector_type, settings, workspace.directory, task_count)
            if record is None or not is_staged:
                with integrity.detect_input_changes(reader, workspace):
                    shards = stage_shards(comments, workspace.shards, min_characters)
                check_lock()
                if record is None:
                    results.clear()
                    settings = prepared.settings
                else:
                    integrity.delete_mismatched_parts(results, shards)
                record = JobRecord(
                    input=str(Location.parse(input_settings.input)),
                    settings=flatten_settings(settings),
                    answers_any_threshold=prepared.answers_any_threshold,
                    request=request,
                    shards=shards,
                )
                record = _commit_plan(record, comments, results)
            shards = dict(record.shards or {})
            pending_names = sorted(shards.keys() - results.spans.list_files())
            deduplicator = Deduplicator(workspace)
            duplicate_shards = deduplicator.stage_duplicates(pending_names, min_characters)

            detection_time = time.perf_counter()
            task = ShardTask(detector_type, settings, results.directory, uuid.uuid4().hex)
            max_workers = job_settings.workers
            if duplicate_shards:
                first_task = replace(task, output=deduplicator.output)
                _run_shards(duplicate_shards, first_task, max_workers, check_lock, "repeated texts")
                deduplicator.distribute_results()
            counts = _run_shards(shards, task, max_workers, check_lock, "comments")

        counts |= {name: count for name, count in record.counts.items() if name == "skipped"}
        record = replace(record, shards=None, counts=counts, skipped_files=reader.skipped_files)
        report = render_report(results, Manifest.parse(record.serialize()))
        end_time = time.perf_counter()
        seconds = {
            "prepare": round(detection_time - start_time, 2),
            "detect": round(end_time - detection_time, 2),
            "total": round(end_time - start_time, 2),
        }
        check_lock()
        results.report_file.write(report)
        results.finish(replace(record, seconds=seconds).serialize())
        workspace.delete()
    return results


def run_in_memory(texts: Sequence[str | None], settings: MethodSettings) -> list[Detection]:
    """Score a few `texts` on one worker, so that the cluster's nodes need no shared storage."""
    settings = METHODS[settings.method].pin_model(settings)
    with connect_ray(None):
        from toxspans.distributed.cluster import run_on_worker

        return run_on_worker(
            settings.device, lambda: Detector.from_settings(settings, 1).detect(texts)
        )


def _validate_output(results: Results, reader: CommentReader, settings: JobSettings) -> None:
    if settings.skip_seen and Location.parse(settings.skip_seen) == results.directory:
        raise ToxspansError("--skip-seen is the output itself: give each job a separate --output")
    if any(str(file).startswith(f"{results.spans}/") for file in reader.files.values()):
        raise ToxspansError(f"--input includes files in {results.spans}: choose another --output")
    if results.has_foreign_files():
        raise ToxspansError(
            f"{results.directory} has a manifest.json, report.html or spans that toxspans did not "
            "write: choose another --output"
        )


def _estimate_shard_count(reader: CommentReader, min_characters: int) -> int:
    """Estimate from the sizes of the first files. A wrong estimate changes no result."""
    files = islice(reader.files.values(), _MAX_SAMPLED_FILES)
    try:
        return 1 + sum(file.get_size() for file in files) // min_characters
    except FileNotFoundError:  # Staging reports it.
        return 1


def _update_skipped_files(results: Results, reader: CommentReader) -> None:
    """Record the files that `reader` skips now. They are not in the request, so they may differ."""
    if results.manifest.skipped_files != reader.skipped_files:
        results.finish(results.read_manifest() | {"skipped_files": reader.skipped_files})


def _commit_plan(
    record: JobRecord, comments: CommentReader | UnseenComments, results: Results
) -> JobRecord:
    """Write the plan, now that the input and model have loaded, and mark the job unfinished."""
    if isinstance(comments, UnseenComments):
        write_parquet(comments.build_skipped_table(), results.skipped_file)
        record = replace(record, counts={"skipped": len(comments.skipped)})
    Workspace(results.directory).write_plan(record.serialize())
    results.manifest_file.delete()  # Last, so that the remaining parts always have a record.
    return record


def _run_shards(
    shards: Mapping[str, int],
    task: ShardTask,
    max_workers: int | None,
    check_lock: Callable[[], None],
    progress_unit: str,
) -> dict[str, int]:
    """Process the `shards` that have no intact result file, and return the counts of all."""
    from toxspans.distributed.detection.pipeline import process_shards

    results = Results(task.output)
    finished_parts = integrity.verify_parts(results)
    counts = Counter(count_rows([]))
    largest_first = []
    for name in reversed(list(shards)):
        if (part_counts := finished_parts.get(name)) and part_counts["comments"] == shards[name]:
            counts.update(part_counts)
        else:
            largest_first.append(name)
    row_count = sum(shards.values())
    with create_progress_bar(
        progress_unit, row_count, initial=counts["comments"], smoothing=0, miniters=1
    ) as progress_bar:
        for part_counts in process_shards(largest_first, task, max_workers):
            check_lock()
            counts.update({name: int(count) for name, count in part_counts.items()})
            progress_bar.update(int(part_counts["comments"]))
    if counts["comments"] != row_count or results.spans.list_files() != list(shards):
        raise ToxspansError(f"files in {results.spans} changed while the job ran: run it again")
    return {**counts, "files": len(shards)}
