"""Splits a stream of comments into the Parquet shards that are a job's units of work."""

import contextlib
import json
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from toxspans.readers.comments import Comment
from toxspans.storage.documents import DamagedFileError, read_json
from toxspans.storage.location import Location
from toxspans.storage.parquet import load_parquet, read_parquet, write_parquet

_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "row": pa.int64(),
        "source": pa.string(),
        "text": pa.string(),
        "error": pa.string(),
    }
)
_MAX_SHARD_CHARACTERS = 1_000_000
_GROWTH_DIVISOR = 48
_ROW_OVERHEAD_CHARACTERS = 20
"""The assumed cost of a row beyond its text."""
_KEPT_COLUMN_DIVISOR = 16
"""Kept columns count for less than text, since they take memory but no inference time."""
_PROGRESS_SECONDS = 20.0
_PROGRESS_SCHEMA = {"comments": dict, "shards": dict[str, int], "size": int}


class CommentSource(Protocol):
    """A stream of comments that can be staged."""

    @property
    def kept_type(self) -> pa.StructType | None:
        """The type of the input columns that results keep, if any."""

    @property
    def identity(self) -> dict[str, Any]:
        """A JSON value that changes whenever the comments might."""

    def __iter__(self) -> Iterator[Comment]: ...

    def iter_after(self, source: str, row: int) -> Iterator[Comment]:
        """Return the comments that follow row `row` of the file `source`."""


def format_part_name(index: int) -> str:
    """Return the file name of the shard at `index`, which is also that of its results."""
    return f"part-{index:07}.parquet"


def is_part_name(name: str) -> bool:
    """Return whether `format_part_name` could have returned `name`."""
    return bool(re.fullmatch(r"part-\d{7}\.parquet", name))


def append_kept_column(schema: pa.Schema, kept_type: pa.StructType | None) -> pa.Schema:
    """Return `schema` with an `input` column of `kept_type`, unless that is None."""
    return schema if kept_type is None else schema.append(pa.field("input", kept_type))


def stage_shards(
    comments: CommentSource, directory: Location, min_characters: int
) -> dict[str, int]:
    """Write `comments` to `directory` as shards of at least `min_characters`, except the last.

    If staging the same comments there was interrupted, it resumes from the saved progress.

    Returns:
        Each shard's row count, by name. With no comments, there is one empty shard.
    """
    progress_file = directory / "progress.json"
    progress = None
    if progress_file.is_file():
        with contextlib.suppress(DamagedFileError):
            progress = read_json(progress_file, _PROGRESS_SCHEMA)
    if (
        progress
        and progress["comments"] == comments.identity
        and has_intact_shards(directory, progress["shards"])
    ):
        shards: dict[str, int] = progress["shards"]
        last_comment = read_shard((directory / max(shards)).read())[-1]
        remaining_comments = comments.iter_after(last_comment.source, last_comment.row)
        groups = group_comments(remaining_comments, min_characters, progress["size"])
    else:
        progress_file.delete()  # First, so that it never outlives the shards that it lists.
        directory.delete()
        shards = {}
        groups = group_comments(comments, min_characters)
    save_time = time.monotonic()
    for group, total_size in groups:
        name = format_part_name(len(shards))
        write_shard(group, directory / name, comments.kept_type)
        shards[name] = len(group)
        if group and time.monotonic() - save_time >= _PROGRESS_SECONDS:
            progress = {"comments": comments.identity, "shards": shards, "size": total_size}
            progress_file.write(json.dumps(progress).encode())
            save_time = time.monotonic()
    progress_file.delete()
    return shards


def has_intact_shards(directory: Location, row_counts: Mapping[str, int]) -> bool:
    """Return whether `directory` has undamaged, consecutive shards with `row_counts`, by name."""
    if not row_counts or list(row_counts) != list(map(format_part_name, range(len(row_counts)))):
        return False

    def is_intact(name: str) -> bool:
        try:
            return len(load_parquet(directory / name, _SCHEMA.names)) == row_counts[name]
        except DamagedFileError:
            return False

    with directory.create_thread_pool() as pool:
        return all(pool.map(is_intact, row_counts))


def group_comments(
    comments: Iterable[Comment], min_characters: int, total_size: int = 0
) -> Iterator[tuple[list[Comment], int]]:
    """Split `comments` into groups whose size is a fixed fraction of all the preceding groups.

    A job runs them last to first, so they shrink as it ends and its workers finish together. That
    requires neither the input's size nor the number of workers.

    Args:
        comments: The comments to split.
        min_characters: The size of the first groups.
        total_size: The size of the groups that were staged before `comments`, in characters.

    Yields:
        Each group, and the total size up to its end.
    """
    group: list[Comment] = []
    size = 0
    for comment in comments:
        group.append(comment)
        size += len(comment.text or "") + _ROW_OVERHEAD_CHARACTERS
        if comment.input:
            strings = (value for value in comment.input.values() if isinstance(value, str))
            size += sum(map(len, strings)) // _KEPT_COLUMN_DIVISOR
        if size >= min(max(total_size // _GROWTH_DIVISOR, min_characters), _MAX_SHARD_CHARACTERS):
            total_size += size
            yield group, total_size
            group, size = [], 0
    if group or not total_size:
        yield group, total_size + size


def write_shard(
    comments: Iterable[Comment], file: Location, kept_type: pa.StructType | None = None
) -> None:
    """Write `comments` to `file`, with their kept input columns if `kept_type` is not None."""
    schema = append_kept_column(_SCHEMA, kept_type)
    columns = list(zip(*comments, strict=True))[: len(schema)] or [()] * len(schema)
    write_parquet(pa.Table.from_arrays(columns, schema=schema), file)


def read_shard(content: bytes) -> list[Comment]:
    """Return the comments in the shard file's `content`."""
    return list(map(Comment, *read_parquet(content).to_pydict().values(), strict=True))


def read_kept_type(content: bytes) -> pa.StructType | None:
    """Return the type of the kept input columns in the shard file's `content`, if any."""
    schema = pq.read_schema(pa.BufferReader(content))
    return schema.field("input").type if "input" in schema.names else None
