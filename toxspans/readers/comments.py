"""Streams the comments of all input files, each with its source file and row."""

import itertools
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

from toxspans.errors import ToxspansError
from toxspans.readers import kept_columns
from toxspans.readers.columns import NoCommentsError, make_id_column, make_text_column
from toxspans.readers.comment_files import COMMENT_FORMATS, CommentFile, inspect_file
from toxspans.readers.inputs import find_input_files
from toxspans.readers.registry import translate_errors
from toxspans.readers.tables import ReadOptions, format_cell
from toxspans.settings import Settings, setting
from toxspans.storage.location import Location
from toxspans.text.normalization import replace_surrogates


@dataclass(frozen=True, kw_only=True)
class InputSettings(Settings):
    """The input files, and how to read them."""

    input: str | None = setting(
        None,
        f"a file of comments ({COMMENT_FORMATS}), a directory of such files, or a quoted glob "
        "pattern (default: a bundled sample)",
    )
    text_column: str | None = setting(None, "the column of comments (default: detected by name)")
    id_column: str | None = setting(None, "the column of ids (default: detected by name)")
    keep_columns: str | None = setting(
        None,
        "comma-separated input columns to copy into the results; without a value, all of them "
        "(default: the author, time, parent and link of a platform's export)",
        bare_value=kept_columns.ALL_COLUMNS,
    )
    sheet: str | None = setting(None, "the sheet to read, if several sheets have comments")
    encoding: str | None = setting(
        None, "the input encoding, if it is not UTF-8, UTF-16 or Windows-1252"
    )


class Comment(NamedTuple):
    """One input record.

    Attributes:
        id: The value of the id column, or else `make_comment_id(source, row)`.
        row: The comment's zero-based index in its file, counting replies.
        source: The file's path, relative to the input directory.
        text: The comment, or None if it is missing.
        error: Why the record is malformed, if it is.
        input: The values of the kept columns, if there are any.
    """

    id: str
    row: int
    source: str
    text: str | None
    error: str | None
    input: dict[str, Any] | None = None


def make_comment_id(source: str, row: int) -> str:
    """Return the id of a comment that has none in its file."""
    return f"{source}:{row}"


class CommentReader:
    """Iterates over the comments that `settings` selects, excluding any files in `output`.

    The constructor checks every file's columns, so that an error is raised before any work starts.

    Attributes:
        files: The files that have comments, by `Comment.source`.
        skipped_files: Why each other file of an input directory is not read, by its relative path.
        kept_type: The type of the results' `input` column, or None if no column is kept.

    Raises:
        ToxspansError: No file has comments, a file is unreadable, or a column is missing.
    """

    def __init__(self, settings: InputSettings, output: Location) -> None:
        self._settings = settings
        self.files: dict[str, Location] = {}
        self.skipped_files: dict[str, str] = {}
        self._comment_files: dict[str, CommentFile] = {}
        text_column = make_text_column(settings.text_column)
        id_column = make_id_column(settings.id_column)
        input_files = find_input_files(str(settings.input), output)
        for source, file in input_files.items():
            options = ReadOptions(file, text_column, settings.encoding, settings.sheet)
            try:
                with translate_errors(options):
                    comment_file = inspect_file(options, id_column, settings.keep_columns)
            except NoCommentsError as error:
                if len(input_files) == 1:
                    raise
                self.skipped_files[source] = str(error).removeprefix(f"{file}: ")
            else:
                self.files[source] = file
                self._comment_files[source] = comment_file
        if not self.files:
            # A reason that lists columns is more helpful than an unknown format.
            source, reason = max(self.skipped_files.items(), key=lambda item: "--" in item[1])
            raise ToxspansError(
                f"none of the {len(input_files)} files in {settings.input} has comments; "
                f"{source}: {reason}"
            )
        comment_files = self._comment_files.values()
        self.kept_type = kept_columns.infer_common_type(
            [file.kept_types for file in comment_files],
            settings.keep_columns or "",
            list(dict.fromkeys(name for file in comment_files for name in file.names)),
        )

    def __iter__(self) -> Iterator[Comment]:
        return itertools.chain.from_iterable(map(self._read_file, self.files))

    def iter_after(self, source: str, row: int) -> Iterator[Comment]:
        """Yield the comments after `row` of `source`, without opening the preceding files."""
        sources = list(self.files)
        yield from itertools.islice(self._read_file(source), row + 1, None)
        for next_source in sources[sources.index(source) + 1 :]:
            yield from self._read_file(next_source)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """The settings and file hashes that determine the comments, without the input path."""
        fingerprints = {source: file.compute_fingerprint() for source, file in self.files.items()}
        return asdict(self._settings) | {"input": fingerprints}

    def _read_file(self, source: str) -> Iterator[Comment]:
        file, kept_type = self._comment_files[source], self.kept_type
        types = {name: kept_type.field(name).type for name in file.kept_types} if kept_type else {}
        kept_input = None
        with translate_errors(file.options):
            for row, (values, error) in enumerate(file.read_records()):
                text, id_value = values[0], values[1]
                if not isinstance(text, str):
                    text = format_cell(text)
                    if not isinstance(text, str | None):
                        text, error = None, f"expected text, not {type(text).__name__}"
                if id_value in (None, ""):
                    id_value = make_comment_id(source, row)
                if kept_type:
                    kept_values = map(
                        kept_columns.convert_value, values[2:], types.values(), strict=True
                    )
                    kept_input = dict(zip(types, kept_values, strict=True))
                yield Comment(
                    replace_surrogates(str(format_cell(id_value))),
                    row,
                    source,
                    text and replace_surrogates(str(text)),
                    error,
                    kept_input,
                )
