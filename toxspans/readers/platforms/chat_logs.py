"""Opens WhatsApp's text export, in which a timestamp starts each message."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from toxspans.readers.headers import HEAD_LINE_COUNT
from toxspans.readers.tables import (
    MAX_RECORD_CHARACTERS,
    ObjectStream,
    ReadOptions,
    make_size_error,
    read_head,
    read_lines,
)

# The order and separators of the date, and the words for AM and PM, depend on the phone's locale.
_DATE = r"\d{1,4}(?:\u200f?[./-] ?\d{1,4}){2}\.?"
_PERIOD = r"(?:[^\W\d]{1,6}\.?(?:\s?[mM]\.)?)"
_CLOCK = r"\d{1,2}[:.]\d\d(?:[:.]\d\d)?"
_TIME = (
    rf"(?:{_DATE}[,\u060c]?\s(?:{_PERIOD}\s?)?{_CLOCK}(?:\s?{_PERIOD})?"
    rf"|{_CLOCK}(?:\s?{_PERIOD})?,\s{_DATE})"
)
_MESSAGE_START = re.compile(
    rf"[\u200e\u200f]*(?:\[(?P<ios_time>{_TIME})\]\s|(?P<android_time>{_TIME})\s[-\u2013]\s)"
    r"(?:(?P<author>[^:\"\u201c\n]{1,80}):(?:[ \xa0]|$))?"
)
_ENCRYPTION_NOTICE = re.compile(
    r"\u200e?Messages (?:and calls|to this \w+) are .*end-to-end encrypt"
)


def is_chat_log(options: ReadOptions) -> bool:
    """Return whether the text file starts with a timestamp, and has a message with an author."""
    with options.open_text(newline=None) as stream:
        head = read_head(read_lines(stream), HEAD_LINE_COUNT)
    starts = [_MESSAGE_START.match(line) for line in head if line.strip()]
    return bool(starts and starts[0] and any(start and start["author"] for start in starts))


@contextmanager
def open_chat_log(options: ReadOptions) -> Iterator[ObjectStream]:
    """Open a file for which `is_chat_log` is true. A notice has no author."""
    with options.open_text(newline=None) as stream:
        messages = _parse_messages(read_lines(stream))
        head = list(itertools.islice(messages, 1))
        if head and "\n" not in head[0]["text"] and _ENCRYPTION_NOTICE.match(head[0]["text"]):
            head = list(itertools.islice(messages, 1))
        yield ObjectStream(head, itertools.chain(head, messages))


def _parse_messages(lines: Iterator[str]) -> Iterator[dict[str, Any]]:
    start = None
    parts: list[str] = []
    size = 0
    for line_number, line in enumerate(lines, 1):
        if next_start := _MESSAGE_START.match(line):
            if start:
                yield _build_message(start, parts)
            start, parts, size = next_start, [], 0
            line = line[start.end() :]
        parts.append(line)
        size += len(line)
        if size > MAX_RECORD_CHARACTERS:
            raise make_size_error(f"the message at line {line_number}")
    if start:
        yield _build_message(start, parts)


def _build_message(start: re.Match[str], parts: list[str]) -> dict[str, Any]:
    return {
        "text": "".join(parts).rstrip(),
        "chat_author": start["author"],
        "chat_time": start["ios_time"] or start["android_time"],
    }
