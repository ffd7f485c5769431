"""The input columns that `--keep-columns` copies into the results."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from toxspans.errors import ToxspansError
from toxspans.readers.columns import Column, format_column_names, normalize_name
from toxspans.readers.tables import JsonNumber, format_cell, format_json
from toxspans.text.normalization import replace_surrogates

ALL_COLUMNS = "*"


def find_kept_indices(
    names: Sequence[str],
    other_indices: Iterable[int],
    metadata_indices: Mapping[str, int],
    keep_columns: str | None,
) -> dict[str, int]:
    """Return the index of each column to keep, by its name in the results.

    Args:
        names: The file's columns and nested fields.
        other_indices: The top-level columns other than the text and the id.
        metadata_indices: The author, time, parent and link of a platform's export. A column of the
            file with one of these names takes precedence, unless `keep_columns` is None.
        keep_columns: Comma-separated names, `ALL_COLUMNS`, or None for `metadata_indices`.
    """
    if keep_columns is None:
        return dict(metadata_indices)
    unique_names = _deduplicate_names(names)
    if keep_columns == ALL_COLUMNS:
        kept_indices = {unique_names[i]: i for i in other_indices}
        keys = set(map(normalize_name, kept_indices))
        return kept_indices | {name: i for name, i in metadata_indices.items() if name not in keys}
    kept_indices = {}
    for column in _parse_columns(keep_columns):
        key = normalize_name(column.name or "")
        if matches := column.find_matches(names):
            kept_indices |= {unique_names[i]: i for i in matches}
        elif key in metadata_indices:
            kept_indices[key] = metadata_indices[key]
    return kept_indices


def infer_common_type(
    schemas: Sequence[Mapping[str, pa.DataType]], keep_columns: str, all_names: Sequence[str]
) -> pa.StructType | None:
    """Return the struct type of the kept columns, or None if there are none.

    A column keeps its type if all files agree on it, and is otherwise a string.

    Args:
        schemas: The types of the kept columns of each file.
        keep_columns: Comma-separated names, or `ALL_COLUMNS`.
        all_names: The columns of all files, for the error message.

    Raises:
        ToxspansError: No file has one of the named columns.
    """
    types_by_name: dict[str, set[pa.DataType]] = {}
    for schema in schemas:
        for name, data_type in schema.items():
            types = types_by_name.setdefault(name, set())
            if not pa.types.is_null(data_type):
                types.add(pa.string() if isinstance(data_type, pa.BaseExtensionType) else data_type)
    if keep_columns != ALL_COLUMNS:
        for column in _parse_columns(keep_columns):
            if not column.find_matches(list(types_by_name)):
                raise ToxspansError(
                    f"there is no column {column.name!r}: "
                    f"set --keep-columns to any of {format_column_names(all_names)}"
                )
    fields = {
        name: types.pop() if len(types) == 1 else pa.string()
        for name, types in types_by_name.items()
    }
    return pa.struct(fields) if fields else None


def convert_value(value: Any, data_type: pa.DataType) -> Any:
    """Convert `value` from a reader so that an Arrow column of `data_type` accepts it."""
    if value is None:
        return None
    if pa.types.is_string(data_type):
        if isinstance(value, str):
            return replace_surrogates(str(value))
        text = format_json(value) if isinstance(value, list | dict) else format_cell(value)
        return replace_surrogates(str(text))
    if isinstance(value, JsonNumber):
        return int(value) if pa.types.is_integer(data_type) else float(value)
    return value


def _parse_columns(keep_columns: str) -> list[Column]:
    return [Column("kept", (), name) for name in map(str.strip, keep_columns.split(",")) if name]


def _deduplicate_names(names: Sequence[str]) -> list[str]:
    """Append its column number to each name that is empty or repeated."""
    unique_names: dict[str, None] = {}
    for number, name in enumerate(map(replace_surrogates, names), 1):
        if not name or name in unique_names:
            name = f"{name} (column {number})".lstrip()
        unique_names[name] = None
    return list(unique_names)
