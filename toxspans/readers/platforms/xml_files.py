"""Streams the comments of an XML file, such as a WordPress or Disqus export, as objects."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn
from xml.parsers import expat

from toxspans.errors import ToxspansError
from toxspans.readers.columns import NoCommentsError
from toxspans.readers.tables import (
    MAX_RECORD_CHARACTERS,
    ObjectStream,
    ReadOptions,
    make_size_error,
)

_BLOCK_CHARACTERS = 2**16
_MAX_DEPTH = 1000
_COMMENT_TAGS = frozenset({"comment", "post", "entry", "message", "review", "row"})
_PAGE_TAGS = frozenset({"item", "thread"})
"""The pages that comments belong to, in WordPress and in Disqus."""
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
"""XML forbids these, but WordPress copies them from comments."""


@dataclass
class _Element:
    tag: str
    fields: dict[str, Any]
    record: _Element | None
    """The innermost comment or page that contains this element."""
    text_parts: list[str] = field(default_factory=list)
    has_text: bool = False
    """Whether it has text outside its children, which are then markup and not fields."""


class _RecordParser:
    """Converts each comment element to an object, and retains nothing else but the pages' links."""

    def __init__(self) -> None:
        self.has_records = False
        self._records: list[dict[str, Any]] = []
        self._stack: list[_Element] = []
        self._links_by_thread: dict[str, Any] = {}
        self._pending_size = 0
        self._parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start_element
        parser.EndElementHandler = self._end_element
        parser.CharacterDataHandler = self._append_text
        parser.SkippedEntityHandler = lambda name, _: self._append_text(f"&{name};")
        # Expat fetches nothing by itself. Without declarations, it expands no entity either.
        parser.EntityDeclHandler = self._reject_declaration
        parser.AttlistDeclHandler = self._reject_declaration

    def parse_block(self, block: str) -> list[dict[str, Any]]:
        """Return the records that end in `block`. An empty block ends the document."""
        self._pending_size += len(block)
        if self._pending_size > MAX_RECORD_CHARACTERS:
            raise make_size_error(f"the element at line {self._parser.CurrentLineNumber}")
        self._parser.Parse(_CONTROL_CHARACTER.sub("\ufffd", block), not block)
        records, self._records = self._records, []
        return records

    def _reject_declaration(self, name: str, *_: object) -> NoReturn:
        raise expat.ExpatError(f"the DTD declares {name!r}, and DTDs are not supported")

    def _start_element(self, name: str, attributes: dict[str, str]) -> None:
        if len(self._stack) > _MAX_DEPTH:
            raise expat.ExpatError(f"it nests over {_MAX_DEPTH} levels")
        record = None
        if self._stack:
            parent = self._stack[-1]
            record = parent if parent.tag in _COMMENT_TAGS | _PAGE_TAGS else parent.record
        self._stack.append(_Element(name.rpartition(":")[2].lower(), attributes, record))

    def _append_text(self, text: str) -> None:
        element = self._stack[-1]
        if element.record or element.tag in _COMMENT_TAGS:
            element.text_parts.append(text)
            element.has_text = element.has_text or not text.isspace()

    def _end_element(self, name: str) -> None:
        element = self._stack.pop()
        text = "".join(element.text_parts)
        if self._is_comment(element):
            self._emit_comment(element, text)
        elif element.record:
            parent = self._stack[-1]
            parent.text_parts.append(text)
            # A reference such as <thread dsq:id="7"/> has only attributes.
            is_object = element.fields and (not element.has_text or "dsq:id" in element.fields)
            value = element.fields if is_object else text
            if is_object and text.strip() and element.tag in ("message", "content", "text", "body"):
                value = text  # XHTML, such as <content><p>...</p></content>.
            parent.fields[name.rpartition(":")[2]] = value
        else:
            if element.tag == "thread" and "dsq:id" in element.fields:
                self._links_by_thread[element.fields["dsq:id"]] = element.fields.get("link")
            self._pending_size = 0

    def _is_comment(self, element: _Element) -> bool:
        if element.tag not in _COMMENT_TAGS:
            return False
        if element.record is None or element.tag not in ("message", "comment"):
            return True
        # In a record, <message> and <comment> are fields unless they are in a list or have fields.
        is_direct_child = self._stack[-1] is element.record
        has_fields = bool(element.fields) and element.tag == "comment"
        return has_fields or not is_direct_child

    def _emit_comment(self, element: _Element, text: str) -> None:
        record = element.fields
        if element.has_text:
            record["text"] = text
        if not record:
            return
        match record:
            case {"thread": {"dsq:id": str(thread_id)}}:
                record["page_link"] = self._links_by_thread.get(thread_id)
            case _ if element.record and element.record.tag in _PAGE_TAGS:
                record["page_link"] = element.record.fields.get("link")
        self._records.append(record)
        self.has_records = True
        self._pending_size = 0


def _read_records(blocks: Iterator[str]) -> Iterator[list[dict[str, Any]]]:
    parser = _RecordParser()
    try:
        for block in itertools.chain(blocks, [""]):
            if records := parser.parse_block(block):
                yield records
    except expat.ExpatError as error:
        error_type = ToxspansError if parser.has_records else NoCommentsError
        raise error_type(f"it is not valid XML: {error}") from None
    if not parser.has_records:
        raise NoCommentsError(f"no element is a comment: expected one of {sorted(_COMMENT_TAGS)}")


@contextmanager
def open_xml(options: ReadOptions) -> Iterator[ObjectStream]:
    """Open an XML file. Attributes and child elements are fields, the latter without a prefix."""
    with options.open_text() as stream:
        # WordPress plugins often write blank lines before the declaration.
        first_block = stream.read(_BLOCK_CHARACTERS).lstrip() or " "
        blocks = itertools.chain([first_block], iter(lambda: stream.read(_BLOCK_CHARACTERS), ""))
        batches = _read_records(blocks)
        head = next(batches)
        yield ObjectStream(head, itertools.chain(head, itertools.chain.from_iterable(batches)))
