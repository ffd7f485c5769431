"""Recognizes comments, replies and their containers by key names, whatever the platform."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from toxspans.errors import ToxspansError
from toxspans.readers.columns import Column, normalize_name
from toxspans.readers.fields import MAX_DEPTH, format_paths, get_field, order_paths
from toxspans.readers.tables import FieldPath, JsonNumber

CONTAINER_TYPES = frozenset({dict, list})

_COMMENT_NOUNS = "comments|replies|messages|posts|reviews|tweets|answers|responses"
_REPLY_KEY = re.compile(f"{_COMMENT_NOUNS}|children|descendants|kids|notes|statuses|threads")
_STRING_LIST_KEY = re.compile(f"(?:{_COMMENT_NOUNS}|texts)$")
_EMBEDDED_KEY = re.compile(
    r"^(?:reply|response|answer)$|quote|forward|repost|reblog|retweet|^shared"
)
_ANNOTATION_KEY = re.compile(
    r"(?:annotations|spans|entities|tokens|labels|mentions|reactions|errors)$"
)
_AUTHOR_KEY = re.compile(
    r"author|^(?:user(?:name|id)?|by|from|sender(?:name)?|owner|creator|commenter)$"
)
_ID_KEY = re.compile(r"^(?:comment|c)?id$")
_TIME_KEY = re.compile(r"^(?:created|date|time|posted|published)")
_THREAD_KEY = re.compile(r"(?:thread|comment|conversation|discussion|followups)$")
_RECORD_ID = re.compile(r"\d|^-")
_CACHE_SIZE = 1024


class Layout(NamedTuple):
    """The fields of a record that no profile matches. Several `text_paths` are ambiguous."""

    text_paths: list[FieldPath]
    id_path: FieldPath | None


@lru_cache(_CACHE_SIZE)
def _is_key_match(pattern: re.Pattern[str], key: str) -> bool:
    return pattern.search(normalize_name(key)) is not None


def is_reply_key(key: str) -> bool:
    """Return whether `key` names a collection of comments, such as `replies`."""
    return _is_key_match(_REPLY_KEY, key)


def is_embedded_key(key: str) -> bool:
    """Return whether `key` names one further comment, such as `quoted_status`."""
    return _is_key_match(_EMBEDDED_KEY, key)


def is_annotation_key(key: str) -> bool:
    """Return whether `key` names data about a text, such as `spans`, which may repeat its words."""
    return _is_key_match(_ANNOTATION_KEY, key)


def is_payload_key(key: str) -> bool:
    """Return whether `key` names the content of an API response, such as `data`."""
    return key in ("data", "items", "results")


@lru_cache(_CACHE_SIZE)
def _is_collection_key(key: str) -> bool:
    return (
        is_reply_key(key)
        or is_embedded_key(key)
        or is_payload_key(key)
        or _is_key_match(_STRING_LIST_KEY, key)
    )


def has_nested_records(record: dict[str, Any]) -> bool:
    """Return whether `record` could contain comments. It is much faster than searching for them."""
    for key, value in record.items():
        if type(value) in CONTAINER_TYPES and value:
            if _is_collection_key(key):
                return True
            if isinstance(value, list):
                if not CONTAINER_TYPES.isdisjoint(map(type, value)):
                    return True
            elif dict in map(type, value.values()) or has_nested_records(value):
                return True
    return False


def _has_key(value: Any, pattern: re.Pattern[str]) -> bool:
    return isinstance(value, dict) and any(_is_key_match(pattern, key) for key in value)


def has_author(value: Any) -> bool:
    """Return whether `value` is an object that names an author."""
    return _has_key(value, _AUTHOR_KEY)


def has_identity(value: Any) -> bool:
    """Return whether `value` is an object with an author, id or time, unlike a run of text."""
    return any(_has_key(value, pattern) for pattern in (_ID_KEY, _AUTHOR_KEY, _TIME_KEY))


def is_status_message(record: dict[str, Any], path: FieldPath) -> bool:
    """Return whether the field at `path` may be an API's status, such as `"message": "OK"`."""
    return path[-1].lower() == "message" and not has_identity(
        get_field(record, path[:-1]) or record
    )


def is_comment_list(key: str, values: list[Any]) -> bool:
    """Return whether `values`, under `key` in a comment, are comments and not its attachments."""
    return _is_key_match(_THREAD_KEY, key) or any(
        has_author(value) or (_has_key(value, _ID_KEY) and _has_key(value, _TIME_KEY))
        for value in values
    )


def is_text_list(key: str, values: list[Any]) -> bool:
    """Return whether `values`, under `key`, has comments as strings, and not their ids."""
    return _is_key_match(_STRING_LIST_KEY, key) and any(
        isinstance(value, str)
        and not isinstance(value, JsonNumber)
        and (" " in value or not any(map(str.isdigit, value)))
        for value in values
    )


def is_record_map(key: str, value: dict[str, Any]) -> bool:
    """Return whether the object `value`, under `key`, maps ids to records, in place of a list."""
    return (
        bool(value)
        and all(isinstance(item, dict) for item in value.values())
        and (is_reply_key(key) or all(map(_RECORD_ID.search, value)))
    )


def _walk_own_fields(record: dict[str, Any], parent: FieldPath = ()) -> Iterator[FieldPath]:
    """Yield the paths of the fields of `record`, except collections of other records."""
    for key, value in record.items():
        if isinstance(value, list) and value and has_identity(value[0]):
            continue
        if isinstance(value, dict) and is_record_map(key, value):
            continue
        yield (*parent, key)
        if isinstance(value, dict) and len(parent) < MAX_DEPTH:
            yield from _walk_own_fields(value, (*parent, key))


def find_layout(
    items: list[Any], text_column: Column, id_column: Column, *, strict: bool
) -> Layout | None:
    """Return the text and id fields of the objects in `items`, or None if they have no text.

    Args:
        items: Records of one list.
        text_column: The text field to look for.
        id_column: The id field to look for. It is ignored if it has a name.
        strict: Whether an ambiguous field raises `ToxspansError`. Otherwise a dotted name also
            matches by its last parts, because a reply often lacks its parent's wrappers.
    """
    records = (item for item in items if isinstance(item, dict))
    paths = dict.fromkeys(path for record in records for path in _walk_own_fields(record))
    return _match_paths(tuple(paths), text_column, id_column, strict)


@lru_cache(64)
def _match_paths(
    unordered_paths: tuple[FieldPath, ...], text_column: Column, id_column: Column, strict: bool
) -> Layout | None:
    paths, top_level_count = order_paths(unordered_paths)
    names = format_paths(paths)
    text_indices = text_column.find_matches(names)
    name = text_column.name or ""
    while not strict and not text_indices and (name := name.partition(".")[2]):
        text_indices = Column("text", (), name).find_matches(names)
    if not text_indices:
        return None
    if strict:
        text_column.find_index(names, top_level_count)
    id_index = None
    if not id_column.name:
        try:
            id_index = id_column.find_index(names, top_level_count, names[text_indices[0]])
        except ToxspansError:
            if strict:
                raise
    return Layout([paths[i] for i in text_indices], None if id_index is None else paths[id_index])
