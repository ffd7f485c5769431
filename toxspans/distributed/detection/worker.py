"""What runs inside a Ray task. The model stays loaded in the worker's process between tasks."""

import gc
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from toxspans.detector import Detector
from toxspans.errors import ToxspansError
from toxspans.methods.base import MethodSettings
from toxspans.readers.comments import Comment
from toxspans.results.deduplication import Deduplicator
from toxspans.results.shards import append_kept_column, read_kept_type, read_shard
from toxspans.results.store import RESULT_SCHEMA, Results, Row, make_result_row
from toxspans.results.workspace import ShardCheckpoint, Workspace
from toxspans.spans import Detection
from toxspans.storage.location import Location

CHECKPOINT_SECONDS = 30.0
_GC_THRESHOLD = 50_000
"""Rows hold no reference cycles. At the default, collection takes a quarter of a cheap job."""
_CRASHES_BEFORE_ISOLATION = 2
"""After this many crashes on a shard, its comments are processed one at a time."""
_CRASHES_BEFORE_SKIP = _CRASHES_BEFORE_ISOLATION + 3
"""Spot instances are terminated too, so a comment is skipped only after 3 crashes in isolation."""
_CRASH_MESSAGE = "this comment killed its worker each time it was tried"
_cached_detector: tuple[MethodSettings, Detector] | None = None


def load_detector(detector_type: type[Detector], settings: MethodSettings) -> Detector:
    """Return a single-threaded `detector_type` with `settings`.

    The process's previous detector is reused if it was created with, or resolved to, `settings`.
    """
    global _cached_detector
    if _cached_detector:
        requested, detector = _cached_detector
        if type(detector) is detector_type and settings in (requested, detector.resolved_settings):
            return detector
    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # A task has one CPU.
    detector = detector_type.from_settings(settings, thread_count=1)
    _cached_detector = settings, detector
    return detector


@dataclass(frozen=True)
class ShardTask:
    """Writes a shard's results under the shard's name, so that a retried task adds no rows.

    Attributes:
        detector_type: The class that scores the comments.
        settings: The detector's resolved settings.
        output: The job's output directory.
        run_id: Identifies this run of the driver, so that crashes of previous runs do not count.
    """

    detector_type: type[Detector]
    settings: MethodSettings
    output: Location
    run_id: str

    def __call__(self, file: dict[str, Any]) -> dict[str, Any]:
        """Process the shard with the `path` and `bytes` of `file`.

        Returns:
            The shard's counts, or an `error`. Ray Data would wrap a raised error in tracebacks.
        """
        try:
            return self._process_shard(file["path"].rpartition("/")[2], file["bytes"])
        except (ToxspansError, OSError) as error:
            return {"error": str(error)}

    def _process_shard(self, name: str, content: bytes) -> dict[str, int]:
        workspace = Workspace(self.output)
        try:
            comments = read_shard(content)
        except ValueError as error:
            raise ToxspansError(f"{workspace.shards / name} is damaged: {error}") from None
        gc.set_threshold(_GC_THRESHOLD)
        detector = load_detector(self.detector_type, self.settings)
        schema = append_kept_column(RESULT_SCHEMA, read_kept_type(content))
        rows, crash_count = workspace.read_checkpoint(name, self.run_id)
        precomputed = Deduplicator(workspace).read_precomputed(name)

        def save_checkpoint() -> None:
            """Count a crash in advance, since a killed process cannot record it afterwards."""
            checkpoint = ShardCheckpoint(rows, crash_count + 1)
            workspace.write_checkpoint(name, self.run_id, checkpoint, schema)

        # One comment at a time, so that the next worker knows which comment caused a crash.
        while crash_count >= _CRASHES_BEFORE_ISOLATION and len(rows) < len(comments):
            comment = comments[len(rows)]
            if crash_count >= _CRASHES_BEFORE_SKIP:
                detection = Detection(text=comment.text, error=_CRASH_MESSAGE)
                rows.append(make_result_row(comment, detection))
                crash_count = 0
            else:
                save_checkpoint()
                rows += _compute_rows(detector, [comment], precomputed)
                crash_count = _CRASHES_BEFORE_ISOLATION

        save_checkpoint()
        checkpoint_time = time.monotonic()
        for row in _compute_rows(detector, comments[len(rows) :], precomputed):
            rows.append(row)
            if time.monotonic() - checkpoint_time >= CHECKPOINT_SECONDS:
                crash_count = 0
                save_checkpoint()
                checkpoint_time = time.monotonic()
        return Results(self.output).write_part(name, rows, schema)


def _compute_rows(
    detector: Detector, comments: Sequence[Comment], precomputed: Mapping[str | None, Row]
) -> Iterator[Row]:
    texts = [None if comment.error else comment.text for comment in comments]
    detections = detector.stream(text for text in texts if text not in precomputed)
    for comment, text in zip(comments, texts, strict=True):
        if text in precomputed:
            yield comment._asdict() | precomputed[text]
        else:
            yield make_result_row(comment, next(detections))
