"""The state that an unfinished job keeps inside its output directory, so that it can resume."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from toxspans.results.store import RESULT_SCHEMA, Row, validate_result_table
from toxspans.storage.documents import read_json
from toxspans.storage.location import Location
from toxspans.storage.parquet import load_parquet, write_parquet


class ShardCheckpoint(NamedTuple):
    """The progress within one shard."""

    rows: list[Row]
    """The results of the shard's first comments."""
    crash_count: int
    """The number of consecutive workers, in this run, that crashed with no further progress."""


@dataclass(frozen=True)
class Workspace:
    """The plan, shards and checkpoints of the job that writes the directory `output`."""

    output: Location

    @property
    def directory(self) -> Location:
        """The hidden directory that holds all of the state."""
        return self.output / ".toxspans-work"

    @property
    def shards(self) -> Location:
        """The directory of the staged comments."""
        return self.directory / "shards"

    @property
    def duplicates(self) -> Location:
        """The output directory of the nested job that scores duplicate texts."""
        return self.directory / "repeats"

    @property
    def plan_file(self) -> Location:
        """The file whose existence marks the shards as complete."""
        return self.directory / "plan.json"

    def read_plan(self, schema: Any = dict) -> dict[str, Any] | None:
        """Return the plan's JSON document, or None if staging has not finished.

        Raises:
            DamagedFileError: The document does not match `schema`.
        """
        return read_json(self.plan_file, schema) if self.plan_file.is_file() else None

    def write_plan(self, plan: Mapping[str, Any]) -> None:
        """Store the JSON document `plan`, which marks the shards as complete."""
        self.plan_file.write(json.dumps(plan).encode())

    def read_checkpoint(self, shard_name: str, run_id: str) -> ShardCheckpoint:
        """Return the progress within `shard_name`, counting only the crashes of run `run_id`.

        A damaged checkpoint counts as no progress.
        """
        file = self.directory / "checkpoints" / shard_name
        if not file.is_file():
            return ShardCheckpoint([], 0)
        try:
            table = load_parquet(file)
            validate_result_table(table.select(RESULT_SCHEMA.names))
            # Workers that were killed with their driver are no evidence against a comment.
            crash_count = int((table.schema.metadata or {}).get(run_id.encode(), 0))
        except KeyError, ValueError:
            return ShardCheckpoint([], 0)
        return ShardCheckpoint(table.to_pylist(), crash_count)

    def write_checkpoint(
        self, shard_name: str, run_id: str, checkpoint: ShardCheckpoint, schema: pa.Schema
    ) -> None:
        """Store the `checkpoint` of `shard_name` in run `run_id`. Its rows have `schema`."""
        schema = schema.with_metadata({run_id: str(checkpoint.crash_count)})
        table = pa.Table.from_pylist(checkpoint.rows, schema)
        write_parquet(table, self.directory / "checkpoints" / shard_name)

    def delete_plan(self) -> None:
        """Delete the plan and all that depends on it. The shards stay, for staging to resume."""
        self.plan_file.delete()
        self.delete_progress()

    def delete_progress(self) -> None:
        """Delete the checkpoints and the nested job, which are valid only for the staged shards."""
        (self.directory / "checkpoints").delete()
        self.duplicates.delete()

    def delete(self) -> None:
        """Delete all of the state."""
        self.delete_plan()  # First, so that no plan outlives its shards.
        self.directory.delete()
