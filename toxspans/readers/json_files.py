"""Opens JSON and JSON Lines."""

import itertools
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from toxspans.errors import ToxspansError
from toxspans.readers.columns import Column, NoCommentsError
from toxspans.readers.fields import format_paths, get_field, list_paths, walk_fields
from toxspans.readers.tables import (
    ColumnIndices,
    InputTable,
    InvalidItem,
    JsonNumber,
    ObjectStream,
    ReadOptions,
    Record,
    read_head,
    read_lines,
)

HEAD_RECORD_COUNT = 1000
DECODER = json.JSONDecoder(
    parse_int=JsonNumber, parse_float=JsonNumber, parse_constant=lambda _: None, strict=False
)
_MAX_JSON_CHARACTERS = 200_000_000
_WHITESPACE = re.compile(r"\s*")
_ARCHIVE_ASSIGNMENT = re.compile(r"\s*window\.YTD\.[\w.]+\s*=")


def _parse_line(line: str, line_number: int) -> Any:
    try:
        value = DECODER.decode(line)
    except (ValueError, RecursionError) as error:
        reason = getattr(error, "msg", "it nests too deeply")
        return InvalidItem(f"line {line_number} is not JSON: {reason}")
    if isinstance(value, dict) or (
        isinstance(value, list) and any(isinstance(item, dict) for item in value)
    ):
        return value
    return InvalidItem(f"line {line_number} is not a JSON object")


@contextmanager
def open_jsonl(options: ReadOptions) -> Iterator[ObjectStream]:
    """Open a file with one JSON value on each line."""
    with options.open_text() as stream:
        lines = read_lines(stream)
        head_lines = read_head(lines, HEAD_RECORD_COUNT)
        items = (
            _parse_line(line, number)
            for number, line in enumerate(itertools.chain(head_lines, lines), 1)
            if not line.isspace()
        )
        head = list(itertools.islice(items, sum(not line.isspace() for line in head_lines) or 1))
        yield ObjectStream(head, itertools.chain(head, items))


@contextmanager
def open_json(options: ReadOptions) -> Iterator[ObjectStream]:
    """Open a JSON document, several concatenated documents, or JSON Lines named .json."""
    with options.open_text() as stream:
        text = stream.readline(_MAX_JSON_CHARACTERS + 1)
        _check_size(text)
        lookahead = stream.read(2**16)
        is_jsonl = bool(lookahead.strip()) and isinstance(_parse_line(text, 1), dict)
        if not is_jsonl:
            text += lookahead + stream.read(_MAX_JSON_CHARACTERS + 1 - len(text))
    if is_jsonl:
        with open_jsonl(options) as objects:
            yield objects
    else:
        objects = _parse_documents(text, options.key_column)
        del text  # The generator would otherwise hold it while the records are read.
        yield objects


@contextmanager
def open_javascript(options: ReadOptions) -> Iterator[ObjectStream]:
    """Open a data file of an X archive, which assigns a JSON array to a variable."""
    with options.open_binary() as stream:
        assignment = _ARCHIVE_ASSIGNMENT.search(stream.read(256).decode("ascii", "ignore"))
    if not assignment:
        raise NoCommentsError("it is not a data file of an X archive")
    with options.open_text() as stream:
        text = stream.read(_MAX_JSON_CHARACTERS + 1)
    _check_size(text)
    yield _parse_documents(text.partition("=")[2].rstrip("; \r\n"), options.key_column)


def _check_size(text: str) -> None:
    if len(text) > _MAX_JSON_CHARACTERS:
        raise ToxspansError(
            f"the JSON has over {_MAX_JSON_CHARACTERS:,} characters: save it as JSON Lines"
        )


def _parse_documents(text: str, key_column: Column) -> ObjectStream:
    _check_size(text)
    documents = []
    offset = 0
    while (whitespace := _WHITESPACE.match(text, offset)) and whitespace.end() < len(text):
        try:
            document, offset = DECODER.raw_decode(text, whitespace.end())
        except (ValueError, RecursionError) as error:
            raise ToxspansError(f"it is not JSON: {error}") from None
        documents.append(document)
    if len(documents) != 1:
        return ObjectStream(documents[:HEAD_RECORD_COUNT], documents)
    documents = [_convert_data_frame(documents[0], key_column)]
    return ObjectStream(documents, documents, is_document=True)


def _convert_data_frame(document: Any, key_column: Column) -> Any:
    """Return the rows of a `document` that is stored by column, as pandas writes it by default."""
    if not isinstance(document, dict) or not document:
        return document
    match document:
        case {"columns": list(names), "data": list(rows)} if all(
            isinstance(row, list) and len(row) == len(names) for row in rows
        ):
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
    columns = list(document.values())
    key_indices = key_column.find_matches(list(document), nested=False)
    if all(isinstance(column, dict) for column in columns):
        labels = list(columns[0])
        is_index = all(map(str.isdecimal, labels)) or (
            key_indices and not key_column.find_matches(labels)
        )
        if any(column.keys() != columns[0].keys() for column in columns):
            return document
        if is_index:
            return [{name: column[label] for name, column in document.items()} for label in labels]
        if len(columns) > 1 and key_column.find_matches(labels, nested=False):  # orient="index"
            return columns
    elif all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        if key_indices and not any(isinstance(cell, dict) for cell in columns[key_indices[0]]):
            return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    elif all(map(str.isdecimal, document)):  # A Series.
        return columns
    return document


def build_table(objects: ObjectStream, key_column: Column) -> InputTable:
    """Return the records of `objects` as rows, without the records that are nested in them.

    Raises:
        ToxspansError: There is no record, or several arrays have `key_column`.
    """
    head, items, is_document = objects
    if is_document:
        array = _find_record_array(head[0], key_column)
        items = [{"text": item} if isinstance(item, str) else item for item in array]
        head = items[:HEAD_RECORD_COUNT]
    paths, top_level_count = list_paths(head)
    if not paths:
        raise NoCommentsError("no record is a JSON object" if head else "the file is empty")

    def read_records(indices: ColumnIndices) -> Iterator[Record]:
        selected_paths = [None if i is None else paths[i] for i in indices]
        for index, item in enumerate(items):
            error = None
            if not isinstance(item, dict):
                error = getattr(item, "error", f"item {index} is not a JSON object")
            yield Record([get_field(item, path) for path in selected_paths], error)

    return InputTable(format_paths(paths), top_level_count, read_records)


def _find_record_array(document: Any, key_column: Column) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    arrays = {
        ".".join(path): value
        for path, value in walk_fields(document)
        if isinstance(value, list) and value and isinstance(value[0], dict)
    }
    matches = [
        name
        for name, array in arrays.items()
        if key_column.find_matches(format_paths(path for path, _ in walk_fields(array[0])))
    ]
    if len(matches) > 1:
        raise ToxspansError(f"several arrays could be the comments: keep one of {matches}")
    if not matches and (len(arrays) != 1 or key_column.find_matches(list(document))):
        return [document]
    return arrays[next(iter(matches or arrays))]
