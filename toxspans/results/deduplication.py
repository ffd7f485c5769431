"""Lets a job score a text once, however many of its shards hold it.

Duplicate texts are scored first, as a nested job inside the workspace. Each shard then gets a file
with the results that it needs, so no worker waits for another or reads other shards' results.
"""

import json
import sqlite3
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, suppress

import numpy as np
import orjson
import pyarrow as pa

from toxspans.readers.comments import Comment
from toxspans.results.shards import format_part_name, group_comments, has_intact_shards, write_shard
from toxspans.results.store import DETECTION_SCHEMA, Results, Row
from toxspans.results.workspace import Workspace
from toxspans.storage.documents import DamagedFileError
from toxspans.storage.parquet import load_parquet, write_parquet

_SELECT_RESULTS = "select result from results where key in (select value from json_each(?))"


class Deduplicator:
    """Finds the texts that occur in several shards of `workspace`, and shares their results.

    A hash only selects the texts to score first. Results are matched by the text itself, so a
    collision changes no result.

    Attributes:
        output: The output directory of the nested job.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.output = workspace.duplicates
        self._shards = workspace.shards
        self._nested_workspace = Workspace(self.output)
        self._index_file = self.output / "uses.parquet"
        self._precomputed_directory = self.output / "known"

    def stage_duplicates(self, shard_names: Collection[str], min_characters: int) -> dict[str, int]:
        """Write the nested job's shards, which hold each duplicate text once.

        Those of a previous run are reused, unless they are damaged.

        Returns:
            The row count of each new shard, by name.
        """
        with suppress(DamagedFileError):
            row_counts = self._nested_workspace.read_plan(dict[str, int])
            if row_counts == {}:
                return row_counts
            if row_counts and has_intact_shards(self._nested_workspace.shards, row_counts):
                load_parquet(self._index_file, ["shard", "keys"])
                return row_counts
        self.output.delete()
        row_counts = {}
        if len(shard_names) > 1 and (hashes := self._find_shared_hashes(shard_names)):
            groups = group_comments(self._iter_first_occurrences(hashes), min_characters)
            for index, (group, _) in enumerate(groups):
                name = format_part_name(index)
                write_shard(group, self._nested_workspace.shards / name)
                row_counts[name] = len(group)
            keys = pa.array(hashes.values(), pa.large_list(pa.int64()))
            write_parquet(pa.table({"shard": list(hashes), "keys": keys}), self._index_file)
        self._nested_workspace.write_plan(row_counts)
        return row_counts

    def distribute_results(self) -> None:
        """Write each shard's file of precomputed results, once the nested job has finished."""
        index = load_parquet(self._index_file)
        finished_names = set(self._precomputed_directory.list_files())
        pending_keys = {
            name: keys
            for name, keys in zip(index["shard"].to_pylist(), index["keys"], strict=True)
            if name not in finished_names
        }
        if not pending_keys:
            return
        lock = threading.Lock()

        def write_precomputed(name: str) -> None:
            with lock:
                cursor = database.execute(_SELECT_RESULTS, [json.dumps(pending_keys[name].as_py())])
                results = [result for (result,) in cursor]
            write_parquet(pa.table({"result": results}), self._precomputed_directory / name)

        # An unnamed database is a temporary file, so memory use stays constant.
        with closing(sqlite3.connect("", check_same_thread=False)) as database:
            database.execute("create table results (key integer unique, result blob)")
            database.executemany("insert into results values (?, ?)", self._iter_results())
            with self._precomputed_directory.create_thread_pool() as pool:
                list(pool.map(write_precomputed, pending_keys))

    def read_precomputed(self, shard_name: str) -> dict[str | None, Row]:
        """Return the results that were distributed to the shard `shard_name`, by text."""
        try:
            table = load_parquet(self._precomputed_directory / shard_name)
        except DamagedFileError:  # Missing or damaged: the shard's worker scores every text.
            return {}
        rows = map(orjson.loads, table.column(0).to_pylist())
        return {row["text"]: row for row in rows}

    def _read_texts(self, shard_name: str) -> list[str]:
        table = load_parquet(self._shards / shard_name, ["text", "error"])
        return list(table["text"].filter(table["error"].is_null()).drop_null().to_pylist())

    def _find_shared_hashes(self, shard_names: Collection[str]) -> dict[str, np.ndarray]:
        """For each shard that shares texts with another, return the hashes of those texts."""

        def hash_texts(shard_name: str) -> np.ndarray:
            return np.fromiter(set(map(hash, self._read_texts(shard_name))), np.int64)

        with self._shards.create_thread_pool() as pool:
            hashes_by_shard = dict(zip(shard_names, pool.map(hash_texts, shard_names), strict=True))
        all_hashes = np.concatenate(list(hashes_by_shard.values()))
        all_hashes.sort()
        shared_hashes = {}
        for name, hashes in hashes_by_shard.items():
            counts = all_hashes.searchsorted(hashes, "right") - all_hashes.searchsorted(hashes)
            if (counts > 1).any():
                shared_hashes[name] = hashes[counts > 1]
        return shared_hashes

    def _iter_first_occurrences(self, hashes: Mapping[str, np.ndarray]) -> Iterator[Comment]:
        """Yield one comment for each hash, with the hash as its `row`."""
        seen_keys: set[int] = set()
        for name, keys in hashes.items():
            if new_keys := set(keys.tolist()) - seen_keys:
                seen_keys |= new_keys
                texts = {hash(text): text for text in self._read_texts(name)}
                for key, text in texts.items():
                    if key in new_keys:
                        yield Comment("", key, "", text, None)

    def _iter_results(self) -> Iterator[tuple[int, bytes]]:
        """Yield the hash of each scored text, and its result as JSON."""
        directory = Results(self.output).spans
        columns = ["row", "text", *DETECTION_SCHEMA.names]
        for name in directory.list_files():
            for row in load_parquet(directory / name, columns).to_pylist():
                yield row.pop("row"), orjson.dumps(row | {"labels": dict(row["labels"])})
