"""The declarative description of one platform's comment record."""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from toxspans.readers.fields import get_field
from toxspans.readers.platforms.rich_text import join_rich_text
from toxspans.readers.platforms.shapes import CONTAINER_TYPES
from toxspans.readers.tables import format_cell

METADATA_NAMES = ("author", "time", "parent", "link")
_PLACEHOLDER = re.compile(r"\{([^}]+)\}")

type Paths = tuple[str, ...]
"""Dotted paths into a record."""


@dataclass(frozen=True, kw_only=True)
class Profile:
    """How to recognize and read one type of record. Of several paths, the first non-empty is used.

    Attributes:
        platform: The platform's name. A file that matches one of its profiles is read with all.
        signatures: A record matches if it has every field of one of these.
        text: The text, with the full form before a truncated one.
        extra_text: Text that is displayed with it, such as embeds and polls. All are appended.
        id: The comment's id.
        author: The author's name.
        time: The time of posting, in the export's own format.
        parent: The id of the comment that it replies to.
        link: The comment's address. A path in braces is substituted into a URL.
        nested_keys: Keys that lead to further comments, if their names do not show it.
        ignored_keys: Keys, anywhere in the file, that only lead to copies of other comments.
        has_segments: Whether the text is a table cell in the JSON form of Google Takeout.
    """

    platform: str
    signatures: tuple[Paths, ...]
    text: Paths
    extra_text: Paths = ()
    id: Paths = ("id",)
    author: Paths = ()
    time: Paths = ()
    parent: Paths = ()
    link: Paths = ()
    nested_keys: tuple[str, ...] = ()
    ignored_keys: tuple[str, ...] = ()
    has_segments: bool = False

    @cached_property
    def metadata_paths(self) -> dict[str, Paths]:
        """The paths of each of `METADATA_NAMES` that the platform exports."""
        return {name: getattr(self, name) for name in METADATA_NAMES if getattr(self, name)}

    @cached_property
    def text_keys(self) -> frozenset[str]:
        """The top-level keys that contain the text."""
        return frozenset(path.partition(".")[0] for path in self.text + self.extra_text)

    @cached_property
    def _parsed_signatures(self) -> list[tuple[set[str], list[tuple[str, ...]]]]:
        return [
            (
                {path.partition(".")[0] for path in signature},
                [tuple(path.split(".")) for path in signature if "." in path],
            )
            for signature in self.signatures
        ]

    def is_match(self, record: dict[str, Any]) -> bool:
        """Return whether `record` has one of the `signatures`."""
        for keys, nested_paths in self._parsed_signatures:
            if record.keys() >= keys and (
                not nested_paths
                or all(get_field(record, path) is not None for path in nested_paths)
            ):
                return True
        return False

    def read_text(self, record: dict[str, Any]) -> str | None:
        """Return the text of `record` followed by its `extra_text`, or None if it has neither."""
        text = None
        for path in self.text:
            if parts := _read_texts(record, path):
                text = "\n".join(filter(None, parts))
                if text:
                    break
        parts = [text] if text else []
        for path in self.extra_text:
            parts += filter(str.strip, _read_texts(record, path))
        return "\n".join(dict.fromkeys(parts)) if parts else text

    def read_id(self, record: dict[str, Any]) -> Any:
        """Return the id of `record`, or None."""
        return _read_scalar(record, self.id)

    def read_metadata(self, record: dict[str, Any]) -> dict[str, Any]:
        """Return the value in `record` of each of `metadata_paths`."""
        return {name: _read_scalar(record, paths) for name, paths in self.metadata_paths.items()}


def _collect_values(record: dict[str, Any], path: str) -> list[Any]:
    """Return the non-null values at `path`, which continues into each item of a list."""
    key, _, remainder = path.partition(".")
    value = record.get(key)
    if value is None or not remainder:
        return [] if value is None else [value]
    items = value if isinstance(value, list) else [value]
    return [
        result
        for item in items
        if isinstance(item, dict)
        for result in _collect_values(item, remainder)
    ]


def _read_texts(record: dict[str, Any], path: str) -> list[str]:
    value = record.get(path)
    if isinstance(value, str):
        return [value]
    values = _collect_values(record, path)
    return values and [text for text in map(join_rich_text, values) if text is not None]


def _read_scalar(record: dict[str, Any], paths: Paths) -> Any:
    for path in paths:
        value = record.get(path)
        if value is None and "{" in path:
            value = _format_url(record, path)
        elif value is None and "." in path:
            value = next(iter(_collect_values(record, path)), None)
        if value is not None and value != "" and type(value) not in CONTAINER_TYPES:
            return value
    return None


@cache
def _split_template(template: str) -> list[str]:
    return _PLACEHOLDER.split(template)


def _format_url(record: dict[str, Any], template: str) -> str | None:
    parts = _split_template(template).copy()
    for index in range(1, len(parts), 2):
        value: str | None = format_cell(_read_scalar(record, (parts[index],)))
        if value is None or value.startswith(("http://", "https://")):
            return value
        parts[index] = value
    return "".join(parts)
