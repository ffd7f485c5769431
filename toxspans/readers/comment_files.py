"""Inspects a file once, and then streams the text, id and kept columns of its comments."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import pyarrow as pa

from toxspans.readers.columns import Column, NoCommentsError
from toxspans.readers.fields import format_paths, get_field, infer_types, list_paths
from toxspans.readers.json_files import HEAD_RECORD_COUNT, build_table, open_javascript
from toxspans.readers.kept_columns import find_kept_indices
from toxspans.readers.platforms.chat_logs import is_chat_log, open_chat_log
from toxspans.readers.platforms.finder import CommentFinder
from toxspans.readers.platforms.profile import METADATA_NAMES, Profile
from toxspans.readers.platforms.profiles import detect_profiles, find_table_profile
from toxspans.readers.platforms.rich_text import join_takeout_segments
from toxspans.readers.platforms.shapes import is_reply_key
from toxspans.readers.platforms.xml_files import open_xml
from toxspans.readers.registry import JSON_OPENERS, TABLE_OPENERS, Opener, find_columns, get_suffix
from toxspans.readers.tables import InputTable, ObjectStream, ReadOptions, Record

_OBJECT_OPENERS = JSON_OPENERS | {".xml": open_xml, ".js": open_javascript}
COMMENT_FORMATS = ", ".join([*TABLE_OPENERS, *_OBJECT_OPENERS])
_NO_COMMENTS = "the file has no comments"


class CommentFile(Protocol):
    """A file that has comments.

    Attributes:
        options: The file, and how to read it.
        names: The columns that `--keep-columns` can name.
        kept_types: The type of each kept column, by its name in the results.
    """

    options: ReadOptions
    names: list[str]
    kept_types: dict[str, pa.DataType]

    def read_records(self) -> Iterator[Record]:
        """Yield the text, the id and the kept values of each comment."""


def inspect_file(options: ReadOptions, id_column: Column, keep_columns: str | None) -> CommentFile:
    """Find the columns of `options.file`. Call it inside `translate_errors`.

    Raises:
        NoCommentsError: The file has an unknown format, no text column or no rows.
        ToxspansError: The file is malformed, a column is ambiguous, or `id_column` is missing.
    """
    suffix = get_suffix(options.file.name)
    if suffix in _OBJECT_OPENERS:
        return _NestedFile(options, _OBJECT_OPENERS[suffix], id_column, keep_columns)
    if suffix == ".txt" and is_chat_log(options):
        return _NestedFile(options, open_chat_log, id_column, keep_columns)
    if suffix not in TABLE_OPENERS:
        remedy = "extract it" if suffix in (".zip", ".tar", ".tgz") else f"use {COMMENT_FORMATS}"
        raise NoCommentsError(f"not a known format: {remedy}")
    with TABLE_OPENERS[suffix](options) as table:
        if not _has_nested_comments(table, options.key_column):
            return _FlatFile(options, table, id_column, keep_columns)
        types = dict(zip(table.names, table.types, strict=True))
    return _NestedFile(options, _open_rows_as_objects, id_column, keep_columns, types)


class _FlatFile:
    """A table with one comment in each row."""

    def __init__(
        self, options: ReadOptions, table: InputTable, id_column: Column, keep_columns: str | None
    ) -> None:
        self.options = options
        names, text_column = table.names, options.key_column
        first_record = (
            next(table.read_records([table.top_level_count - 1]), None) if names else None
        )
        profile = find_table_profile(names, first_record.values if first_record else [])
        text_indices = _find_indices(names, profile.text) if profile else []
        matches = text_column.find_matches(names)
        if text_column.name or not text_indices or not set(matches) <= set(text_indices):
            text_index, id_index = find_columns(table, (text_column, id_column))
            assert text_index is not None
            if text_index not in text_indices:
                profile = None
            text_indices = [text_index]
        else:
            id_index = id_column.find_index(names, table.top_level_count, names[text_indices[0]])
        if first_record is None:
            raise NoCommentsError(_NO_COMMENTS)
        metadata_indices = {}
        if profile:
            if id_index is None:
                id_index = next(iter(_find_indices(names, profile.id)), None)
            for name, paths in profile.metadata_paths.items():
                if indices := _find_indices(names, paths):
                    metadata_indices[name] = indices[0]
        used_indices = (text_indices[0], id_index)
        other_indices = (i for i in range(table.top_level_count) if i not in used_indices)
        kept_indices = find_kept_indices(names, other_indices, metadata_indices, keep_columns)
        types = table.types or [pa.string()] * len(names)
        self.names = [*names, *metadata_indices]
        self.kept_types = {name: types[index] for name, index in kept_indices.items()}
        self._indices = [*used_indices, *kept_indices.values()]
        self._fallback_text_indices = text_indices[1:]
        self._has_segments = bool(profile and profile.has_segments)

    def read_records(self) -> Iterator[Record]:
        with TABLE_OPENERS[get_suffix(self.options.file.name)](self.options) as table:
            records = table.read_records([*self._indices, *self._fallback_text_indices])
            if self._fallback_text_indices or self._has_segments:
                records = map(self._select_text, records)
            yield from records

    def _select_text(self, record: Record) -> Record:
        text, *values = record.values[: len(self._indices)]
        text = text or next(filter(None, record.values[len(self._indices) :]), text)
        if self._has_segments and isinstance(text, str):
            text = join_takeout_segments(text)
        return Record([text, *values], record.error)


def _find_indices(names: list[str], paths: tuple[str, ...]) -> list[int]:
    return [names.index(path) for path in paths if path in names]


def _has_nested_comments(table: InputTable, text_column: Column) -> bool:
    """Return whether a typed `table` has lists of replies, rich text or a platform's objects."""
    if not any(map(pa.types.is_nested, table.types)):
        return False
    text_indices = text_column.find_matches(table.names)
    return find_table_profile(table.names, []) is not None or any(
        pa.types.is_nested(data_type)
        and (not text_indices or i in text_indices or is_reply_key(name))
        for i, (name, data_type) in enumerate(zip(table.names, table.types, strict=True))
    )


@contextmanager
def _open_rows_as_objects(options: ReadOptions) -> Iterator[ObjectStream]:
    with TABLE_OPENERS[get_suffix(options.file.name)](options) as table:
        names = table.names[: table.top_level_count]
        records = table.read_records(range(len(names)))
        items = (dict(zip(names, record.values, strict=True)) for record in records)
        head = list(itertools.islice(items, HEAD_RECORD_COUNT))
        yield ObjectStream(head, itertools.chain(head, items))


class _NestedFile:
    """A file of objects, with comments at any depth."""

    def __init__(
        self,
        options: ReadOptions,
        open_objects: Opener[ObjectStream],
        id_column: Column,
        keep_columns: str | None,
        declared_types: dict[str, pa.DataType] | None = None,
    ) -> None:
        self.options = options
        self._open_objects = open_objects
        self._is_typed = declared_types is not None
        text_column = options.key_column
        with open_objects(options) as objects:
            profiles: list[Profile] = [] if text_column.name else detect_profiles(objects.head)
            self._finder = CommentFinder(text_column, id_column, profiles)
            comments = (entry for entry in self._finder.find(objects) if entry.error is None)
            first_comment = next(comments, None)
            if first_comment is None:
                find_columns(build_table(objects, text_column), [text_column])
                raise NoCommentsError(_NO_COMMENTS)
            head_comments = self._finder.find(objects._replace(items=objects.head))
            head = [first_comment, *itertools.islice(head_comments, HEAD_RECORD_COUNT)]
            paths, top_level_count = list_paths(entry.record for entry in head)
            types = declared_types or {}
            if keep_columns and not declared_types:
                types = infer_types(entry.record for entry in itertools.chain(head, comments))
                head_paths = set(paths)
                late_paths = [(name,) for name in types if (name,) not in head_paths]
                paths[top_level_count:top_level_count] = late_paths
                top_level_count += len(late_paths)
        names = format_paths(paths)
        id_index = id_column.find_index(names, top_level_count) if id_column.name else None
        self._id_path = None if id_index is None else paths[id_index]
        used_indices = {*text_column.find_matches(names)[:1], *id_column.find_matches(names)[:1]}
        other_indices = (i for i in range(top_level_count) if i not in used_indices)
        available_names = {name for entry in head for name in entry.metadata or ()}
        metadata_names = [name for name in METADATA_NAMES if name in available_names]
        metadata_indices = {name: i for i, name in enumerate(metadata_names, len(names))}
        kept_indices = find_kept_indices(names, other_indices, metadata_indices, keep_columns)
        self.names = [*names, *metadata_names]
        self._kept_paths = {
            name: paths[i] if i < len(paths) else None for name, i in kept_indices.items()
        }
        self.kept_types = {
            name: types.get(names[i], pa.string()) if i < len(names) else pa.string()
            for name, i in kept_indices.items()
        }

    def read_records(self) -> Iterator[Record]:
        id_path, kept_paths = self._id_path, self._kept_paths
        with self._open_objects(self.options) as objects:
            for record, text, comment_id, metadata, error in self._finder.find(objects):
                values = [text, get_field(record, id_path) if id_path else comment_id]
                if kept_paths:
                    values += [
                        self._get_kept_value(record, name) if path else (metadata or {}).get(name)
                        for name, path in kept_paths.items()
                    ]
                yield Record(values, error)

    def _get_kept_value(self, record: dict[str, Any], name: str) -> Any:
        value = get_field(record, self._kept_paths[name])
        if self._is_typed and not pa.types.is_string(self.kept_types[name]):
            try:
                pa.scalar(value, self.kept_types[name])
            except pa.ArrowException, TypeError, OverflowError:
                return None  # A reply's field has the column's name, but another type.
        return value
