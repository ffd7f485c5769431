"""Paths into nested records, and the Arrow types of their values."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from toxspans.readers.tables import FieldPath, JsonNumber

MAX_DEPTH = 6


def walk_fields(
    record: Mapping[str, Any], parent: FieldPath = ()
) -> Iterator[tuple[FieldPath, Any]]:
    """Yield the path and value of each field of `record` and of its objects, but not its lists."""
    for name, value in record.items():
        yield (*parent, name), value
        if isinstance(value, dict) and len(parent) < MAX_DEPTH:
            yield from walk_fields(value, (*parent, name))


def get_field(value: Any, path: FieldPath | None) -> Any:
    """Return the field of `value` at `path`, or None if there is none."""
    if not path:
        return None
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def format_paths(paths: Iterable[FieldPath]) -> list[str]:
    """Return the dotted name of each of `paths`."""
    return [".".join(path) for path in paths]


def order_paths(paths: Iterable[FieldPath]) -> tuple[list[FieldPath], int]:
    """Return the distinct `paths` with the top-level fields first, and the number of those."""
    ordered = sorted(dict.fromkeys(paths), key=lambda path: len(path) > 1)
    return ordered, sum(len(path) == 1 for path in ordered)


def list_paths(items: Iterable[Any]) -> tuple[list[FieldPath], int]:
    """Return `order_paths` of the fields of all objects in `items`."""
    records = (item for item in items if isinstance(item, dict))
    return order_paths(path for record in records for path, _ in walk_fields(record))


def infer_types(records: Iterable[Mapping[str, Any]]) -> dict[str, pa.DataType]:
    """Return the type of each top-level field of the JSON `records`."""
    type_names: dict[str, set[str]] = {}
    for record in records:
        for name, value in record.items():
            field_types = type_names.setdefault(name, set())
            if value is not None:
                field_types.add(_infer_type_name(value))
    return {name: pa.type_for_alias(_unify_type_names(names)) for name, names in type_names.items()}


def _infer_type_name(value: Any) -> str:
    if isinstance(value, JsonNumber):
        if value.lstrip("-").isdecimal():  # A float would round a long id.
            return "int64" if len(value) < 20 and abs(int(value)) < 2**63 else "string"
        return "float64"
    return "bool" if isinstance(value, bool) else "string"


def _unify_type_names(type_names: set[str]) -> str:
    if type_names == {"int64", "float64"}:
        return "float64"
    return "string" if len(type_names) > 1 else next(iter(type_names), "null")
