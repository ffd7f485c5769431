"""Finds every comment in a stream of objects, at any depth."""

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from toxspans.readers.columns import Column, normalize_name
from toxspans.readers.fields import MAX_DEPTH, get_field
from toxspans.readers.json_files import HEAD_RECORD_COUNT
from toxspans.readers.platforms import shapes
from toxspans.readers.platforms.profile import Profile
from toxspans.readers.platforms.rich_text import join_rich_text
from toxspans.readers.platforms.shapes import CONTAINER_TYPES, Layout
from toxspans.readers.tables import FieldPath, InvalidItem, ObjectStream


class Entry(NamedTuple):
    """One comment.

    Attributes:
        record: The list item that contains it. Column names are paths into this object.
        text: The text, or a value that is not text, or None.
        id: The id, or None.
        metadata: The author, time, parent and link, if a profile matches.
        error: Why the record is malformed, if it is.
    """

    record: dict[str, Any]
    text: Any
    id: Any = None
    metadata: dict[str, Any] | None = None
    error: str | None = None


class _Scope(Enum):
    """The position of a value, which determines the evidence required to treat it as a comment."""

    CONTAINER = auto()
    """Outside any comment: a text field suffices, unless the file is a platform's export."""
    COMMENT = auto()
    """In a comment's own fields, where attachments also have text: see `is_comment_list`."""
    REPLIES = auto()
    """Under a key such as `replies`, in a comment: a text field suffices."""


type _Visit = Iterator[Entry | _Visit]
"""Entries, and the visits of nested values. `CommentFinder.find` runs those without recursion."""


class CommentFinder:
    """Finds comments by the `profiles` of a file's platform, or else by the names of their fields.

    Args:
        text_column: The text field of records that no profile matches.
        id_column: The id field of those records.
        profiles: The result of `detect_profiles`.
    """

    def __init__(self, text_column: Column, id_column: Column, profiles: Sequence[Profile]) -> None:
        self._text_column = text_column
        self._id_column = id_column
        self._profiles = profiles
        self._ignored_keys = {key for profile in profiles for key in profile.ignored_keys}

    def find(self, objects: ObjectStream) -> Iterator[Entry]:
        """Yield the comments of `objects` in document order, each before its replies.

        Raises:
            ToxspansError: Several fields could be the text or the id of the top-level comments.
        """
        head, items, is_document = objects
        if not is_document:
            return _run_visit(self._visit_records(head, items))
        document = head[0]
        if isinstance(document, dict):
            return self._find_in_document(document)
        items = document if isinstance(document, list) else [document]
        return _run_visit(self._visit_records(items[:HEAD_RECORD_COUNT], items))

    def _find_in_document(self, document: dict[str, Any]) -> Iterator[Entry]:
        if shapes.is_record_map("", document):
            records = list(document.values())
            yield from _run_visit(self._visit_records(records[:HEAD_RECORD_COUNT], records))
            return
        has_comments = False
        for entry in _run_visit(self._visit_object(document, document, _Scope.CONTAINER)):
            has_comments = True
            yield entry
        if has_comments and self._has_platform_record(document):
            return
        # The document itself may be a post. It comes last, to keep its comments' row numbers.
        layout = self._find_layout([document], strict=not has_comments)
        if layout is None:
            return
        entry, path = _read_entry(document, layout), layout.text_paths[0]
        is_status = shapes.is_status_message(document, path)
        if not has_comments or (isinstance(get_field(document, path), str) and not is_status):
            yield entry

    def _visit_records(self, head: list[Any], items: Iterable[Any]) -> _Visit:
        """Visit top-level records. They share one text field, and each is a row even without it."""
        layout = self._find_layout(head, strict=not self._profiles)
        has_profiles = bool(self._profiles)
        for index, item in enumerate(items):
            if isinstance(item, dict):
                if has_profiles and (profile := self._match_profile(item)):
                    yield self._visit_platform_comment(item, item, profile)
                elif has_profiles or layout is None:
                    yield self._visit_record(item, _Scope.CONTAINER, layout)
                else:
                    entry = _read_entry(item, layout)
                    yield entry
                    if shapes.has_nested_records(item):
                        yield self._visit_replies(entry, layout, _Scope.CONTAINER)
            elif isinstance(item, InvalidItem):
                yield Entry({}, None, error=item.error)
            elif isinstance(item, str) and self._text_column.find_matches(["text"]):
                yield Entry({"text": item}, item)
            elif isinstance(item, list) and any(isinstance(value, dict) for value in item):
                yield self._visit_list("", item, _Scope.CONTAINER)
            else:
                yield Entry({}, None, error=f"item {index} is not a JSON object")

    def _visit_record(self, record: dict[str, Any], scope: _Scope, layout: Layout | None) -> _Visit:
        """Visit an object that is a comment if it has text. With `layout`, it is always a row."""
        if profile := self._match_profile(record):
            yield self._visit_platform_comment(record, record, profile)
            return
        own_layout = self._find_layout([record], strict=False)
        # A text beside a platform's record is a comment that carries its source as an attribute.
        is_flat = own_layout and len(own_layout.text_paths[0]) == 1
        if not is_flat and self._has_platform_record(record):
            yield self._visit_object(
                record, record, _Scope.REPLIES if scope is _Scope.COMMENT else scope
            )
        elif row_layout := own_layout or layout:
            entry = _read_entry(record, row_layout)
            if entry.text is not None or layout:
                yield entry
            yield self._visit_replies(entry, row_layout, scope)
        else:
            yield self._visit_fields(record, record, scope)

    def _visit_replies(self, entry: Entry, layout: Layout, scope: _Scope) -> _Visit:
        if not (entry.text is None or shapes.is_status_message(entry.record, layout.text_paths[0])):
            scope = _Scope.COMMENT
        return self._visit_fields(entry.record, entry.record, scope, layout.text_paths)

    def _visit_platform_comment(
        self, node: dict[str, Any], record: dict[str, Any], profile: Profile
    ) -> _Visit:
        text, comment_id = profile.read_text(node), profile.read_id(node)
        yield Entry(record, text, comment_id, profile.read_metadata(node))
        if not shapes.has_nested_records(node):
            return
        for key, value in node.items():
            if type(value) in CONTAINER_TYPES and value and key not in profile.text_keys:
                scope = _Scope.CONTAINER if key in profile.nested_keys else _Scope.COMMENT
                yield self._visit_field(key, value, node, scope)

    def _visit_object(self, node: dict[str, Any], record: dict[str, Any], scope: _Scope) -> _Visit:
        if scope is not _Scope.COMMENT and (profile := self._match_profile(node)):
            return self._visit_platform_comment(node, record, profile)
        return self._visit_fields(node, record, scope)

    def _visit_fields(
        self,
        node: dict[str, Any],
        record: dict[str, Any],
        scope: _Scope,
        text_paths: Sequence[FieldPath] = (),
    ) -> _Visit:
        """Visit the fields of `node`, except the `text_paths` that were read from it."""
        for key, value in node.items():
            if type(value) not in CONTAINER_TYPES or not value:
                continue
            remainders = [path[1:] for path in text_paths if path[0] == key]
            if not remainders:
                yield self._visit_field(key, value, record, scope)
            elif all(remainders) and isinstance(value, dict):
                yield self._visit_fields(value, record, scope, remainders)

    def _visit_field(self, key: str, value: Any, record: dict[str, Any], scope: _Scope) -> _Visit:
        is_reply_key = shapes.is_reply_key(key)
        if key in self._ignored_keys or (shapes.is_annotation_key(key) and scope is _Scope.COMMENT):
            return iter(())
        if scope is _Scope.COMMENT and (is_reply_key or shapes.is_embedded_key(key)):
            scope = _Scope.REPLIES
        if isinstance(value, list):
            return self._visit_list(key, value, scope)
        if shapes.is_record_map(key, value):
            return self._visit_list(key, list(value.values()), scope)
        if scope is _Scope.REPLIES and (
            shapes.is_embedded_key(key) or (is_reply_key and shapes.has_identity(value))
        ):
            return self._visit_record(value, scope, None)
        return self._visit_object(value, record, scope)

    def _visit_list(self, key: str, items: list[Any], scope: _Scope) -> _Visit:
        head = items[:HEAD_RECORD_COUNT]
        if scope is not _Scope.CONTAINER:
            has_comments = scope is _Scope.REPLIES or shapes.is_comment_list(key, head)
        elif self._profiles:
            has_comments = shapes.is_reply_key(key) or any(map(self._match_profile, head))
        elif shapes.is_annotation_key(key) and not any(map(shapes.has_author, head)):
            return
        elif any(isinstance(item, dict) for item in head) and self._find_layout(head, strict=True):
            yield self._visit_records(head, items)
            return
        else:
            has_comments = True
        has_strings = self._is_text_list(key, head, scope)
        for item in items:
            if isinstance(item, dict):
                if has_comments:
                    yield self._visit_record(item, scope, None)
                else:
                    yield self._visit_object(item, item, scope)
            elif isinstance(item, list):
                yield self._visit_list(key, item, scope)
            elif has_strings and isinstance(item, str):
                yield Entry({self._text_column.name or "text": item}, item)

    def _is_text_list(self, key: str, head: list[Any], scope: _Scope) -> bool:
        if name := self._text_column.name:
            return scope is _Scope.CONTAINER and normalize_name(key) == normalize_name(name)
        is_payload = scope is not _Scope.COMMENT and shapes.is_payload_key(key)
        return shapes.is_text_list("comments" if is_payload else key, head)

    def _find_layout(self, items: list[Any], *, strict: bool) -> Layout | None:
        return shapes.find_layout(items, self._text_column, self._id_column, strict=strict)

    def _match_profile(self, value: Any) -> Profile | None:
        if isinstance(value, dict):
            for profile in self._profiles:
                if profile.is_match(value):
                    return profile
        return None

    def _has_platform_record(self, node: dict[str, Any], depth: int = 0) -> bool:
        """Return whether a profile matches `node`, or an object that it wraps outside lists."""
        if not self._profiles or depth > MAX_DEPTH:
            return False
        return self._match_profile(node) is not None or any(
            self._has_platform_record(value, depth + 1)
            for key, value in node.items()
            if isinstance(value, dict) and key not in self._ignored_keys
        )


def _run_visit(visit: _Visit) -> Iterator[Entry]:
    stack = [visit]
    while stack:
        for step in stack[-1]:
            if isinstance(step, Entry):
                yield step
            else:
                stack.append(step)
                break
        else:
            stack.pop()


def _read_entry(record: dict[str, Any], layout: Layout) -> Entry:
    text_paths, id_path = layout
    if len(text_paths) > 1:  # Any of them may be the text, so all are scored.
        texts = dict.fromkeys(join_rich_text(get_field(record, path)) for path in text_paths)
        text = "\n".join(filter(None, texts)) or next(iter(texts))
    else:
        text = get_field(record, text_paths[0])
        if type(text) in CONTAINER_TYPES and (joined_text := join_rich_text(text)) is not None:
            text = joined_text
    return Entry(record, text, get_field(record, id_path))
