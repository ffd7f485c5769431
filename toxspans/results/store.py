"""A job's output directory: spans/*.parquet and manifest.json."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from toxspans.errors import ToxspansError, summarize_error
from toxspans.readers.comments import Comment
from toxspans.results.manifest import Manifest
from toxspans.results.shards import format_part_name, is_part_name
from toxspans.spans import FLAGS, Detection, Span, Word
from toxspans.storage.documents import DamagedFileError, read_json, validate_json
from toxspans.storage.location import Location
from toxspans.storage.parquet import load_parquet, write_parquet

FORMAT_VERSION = 1
REBUILD_REMEDY = "run the same toxspans detect command again to rebuild it"
_MANIFEST_REMEDY = "restore it, or run the same toxspans detect command again with --overwrite"

_RANGE = {"start": pa.int32(), "end": pa.int32()}
_TYPE = {"type": pa.string()}
_SPAN = _RANGE | {"text": pa.string(), "score": pa.float64(), "quoted": pa.bool_()} | _TYPE
_WORD = _RANGE | {"score": pa.float64(), "stderr": pa.float64()} | _TYPE
DETECTION_SCHEMA = pa.schema(
    {
        "toxicity": pa.float64(),
        "priority": pa.float64(),
        "labels": pa.map_(pa.string(), pa.float64()),
        "spans": pa.list_(pa.struct(_SPAN)),
        "words": pa.list_(pa.struct(_WORD)),
        "flags": pa.list_(pa.string()),
        "error": pa.string(),
    }
)
_COMMENT_SCHEMA = pa.schema(
    {"id": pa.string(), "row": pa.int64(), "source": pa.string(), "text": pa.string()}
)
RESULT_SCHEMA = pa.schema([*_COMMENT_SCHEMA, *DETECTION_SCHEMA])
_REPORT_MARKER = b'<meta name="generator" content="toxspans">'

Row = dict[str, Any]


def serialize_detection(detection: Detection) -> Row:
    """Return the columns of `DETECTION_SCHEMA` for `detection`."""
    return {
        "toxicity": detection.toxicity,
        "priority": detection.priority,
        "labels": detection.labels,
        "spans": [{name: getattr(span, name) for name in _SPAN} for span in detection.spans],
        # Explicit keys, because words are numerous and a generic conversion is three times slower.
        "words": detection.words
        and [
            {
                "start": word.start,
                "end": word.end,
                "score": word.score,
                "stderr": word.stderr,
                "type": word.type,
            }
            for word in detection.words
        ],
        "flags": detection.flags,
        "error": detection.error,
    }


def make_result_row(comment: Comment, detection: Detection) -> Row:
    """Return the stored row for `comment` and its `detection`. A read error takes precedence."""
    error = comment.error or detection.error
    return comment._asdict() | serialize_detection(detection) | {"error": error}


def deserialize_detection(row: Mapping[str, Any]) -> Detection:
    """Return the detection that the stored `row` holds."""
    return Detection(
        text=row["text"],
        toxicity=row["toxicity"],
        labels=dict(row["labels"]),
        spans=[Span(**span) for span in row["spans"]],
        words=row["words"] and [Word(**word) for word in row["words"]],
        flags=row["flags"],
        error=row["error"],
    )


def count_rows(rows: Sequence[Row]) -> dict[str, int]:
    """Return the counts of `rows` that the manifest reports."""
    flags = [flag for row in rows for flag in row["flags"]]
    return {
        "comments": len(rows),
        "explained": sum(row["words"] is not None for row in rows),
        "with_spans": sum(bool(row["spans"]) for row in rows),
        "errors": sum(row["error"] is not None for row in rows),
    } | {flag: flags.count(flag) for flag in FLAGS}


def validate_result_table(table: pa.Table) -> None:
    """Raise a ValueError unless each result column of `table` has its type and required values."""
    for field in RESULT_SCHEMA:
        if field.name in table.column_names and table[field.name].type != field.type:
            raise ValueError(f"the column {field.name} is not of type {field.type}")
    for name in {"id", "row", "source", "labels", "spans", "flags"} & set(table.column_names):
        if table[name].null_count:
            raise ValueError(f"the column {name} has a null")
    for name in {"spans", "words"} & set(table.column_names):
        if any(
            pc.struct_field(pc.list_flatten(table[name]), key).null_count
            for key in ("start", "end", "score")
        ):
            raise ValueError(f"the column {name} has a null offset or score")


class Results:
    """The files of a detection job in `directory`. docs/results.md describes their format."""

    def __init__(self, directory: Location) -> None:
        self.directory = directory
        self.spans = directory / "spans"
        self.manifest_file = directory / "manifest.json"
        self.report_file = directory / "report.html"
        self.skipped_file = directory / ".toxspans-skipped.parquet"

    @staticmethod
    def is_report(file: Location) -> bool:
        """Return whether `file` is a report that toxspans wrote."""
        return file.is_file() and _REPORT_MARKER in file.read()[:500]

    def resolve_side_output(self, name: str | None, overwrite: bool) -> Location:
        """Return the location of `name`, a report or export to be made from these results.

        Raises:
            ToxspansError: `name` is None, is part of the results, or exists without `overwrite`.
        """
        if name is None:
            raise ToxspansError("--output is needed")
        file = Location.parse(name)
        if file == self.manifest_file or str(file).startswith(f"{self.spans}/"):
            raise ToxspansError(f"{file} is one of the results' own paths: choose another --output")
        if file.exists() and not (overwrite and file.is_file()):
            raise ToxspansError(f"{file} exists: choose another --output, or add --overwrite")
        return file

    def has_foreign_files(self) -> bool:
        """Return whether a file that toxspans did not write has one of the results' paths."""
        has_report = self.is_report(self.report_file)
        if self.report_file.exists() and not has_report:
            return True
        # Beside a toxspans report, a manifest without this key is damaged rather than foreign.
        if self.manifest_file.exists() and not (
            has_report or b'"toxspans_version"' in self.manifest_file.read()
        ):
            return True
        return self.spans.is_file() or not all(map(is_part_name, self.spans.list_files()))

    def clear(self) -> None:
        """Delete the results, manifest first, so that a partial deletion never looks finished."""
        for file in (self.manifest_file, self.report_file, self.skipped_file):
            file.delete()
        for name in filter(is_part_name, self.spans.list_files()):
            (self.spans / name).delete()

    def write_part(
        self, name: str, rows: Sequence[Row], schema: pa.Schema = RESULT_SCHEMA
    ) -> dict[str, int]:
        """Write `rows` with `schema` to the result file `name`, and return their counts."""
        counts = count_rows(rows)
        table = pa.Table.from_pylist(rows, schema.with_metadata({"counts": json.dumps(counts)}))
        write_parquet(table, self.spans / name)
        return counts

    def read_part(self, name: str, columns: list[str] | None = None) -> pa.Table:
        """Return `columns` (by default, all) of the result file `name`, or `DamagedFileError`."""
        file = self.spans / name
        try:
            table = load_parquet(file, columns)
            if missing_columns := set(columns or RESULT_SCHEMA.names) - set(table.column_names):
                raise ValueError(f"the column {min(missing_columns)} is missing")
            validate_result_table(table)
        except (KeyError, ValueError) as error:  # A duplicate column name raises KeyError.
            reason = error.reason if isinstance(error, DamagedFileError) else summarize_error(error)
            raise DamagedFileError(file, reason, REBUILD_REMEDY) from None
        return table

    def verify_part(self, name: str) -> dict[str, int] | None:
        """Return the counts in the footer of the result file `name`, or None if it is damaged."""
        try:
            table = self.read_part(name)
            counts: dict[str, int] = json.loads((table.schema.metadata or {})[b"counts"])
            validate_json(counts, dict[str, int])
            return counts if counts["comments"] == len(table) else None
        except KeyError, ValueError:
            return None

    def finish(self, content: dict[str, Any]) -> None:
        """Delete the temporary files of killed workers, and write `content` as the manifest."""
        for name in self.spans.list_files(hidden=True):
            if name.startswith(".") and is_part_name(name[1:].rpartition(".")[0]):
                (self.spans / name).delete()
        manifest = {"format_version": FORMAT_VERSION, **content}
        self.manifest_file.write(json.dumps(manifest, indent=2).encode() + b"\n")
        vars(self).pop("manifest", None)  # The cached property.

    @cached_property
    def manifest(self) -> Manifest:
        """The parsed manifest. Raises ToxspansError if it is missing or damaged."""
        document = self.read_manifest()
        try:
            return Manifest.parse(document)
        except ValueError as error:
            raise DamagedFileError(self.manifest_file, str(error), _MANIFEST_REMEDY) from None

    def read_manifest(self) -> dict[str, Any]:
        """Return the manifest's JSON document.

        Raises:
            DamagedFileError: The manifest is not valid JSON with a format version.
            ToxspansError: The job is unfinished, or its format is newer than `FORMAT_VERSION`.
        """
        if not self.manifest_file.is_file():
            raise ToxspansError(
                f"{self.directory} is not a finished toxspans output: it has no manifest.json"
            )
        try:
            manifest: dict[str, Any] = read_json(self.manifest_file, {"format_version": int})
        except DamagedFileError as error:
            raise DamagedFileError(self.manifest_file, error.reason, _MANIFEST_REMEDY) from None
        if (version := manifest["format_version"]) > FORMAT_VERSION:
            raise ToxspansError(
                f"{self.directory} is in format {version}: upgrade toxspans to read it"
            )
        return manifest

    def compute_fingerprint(self) -> str:
        """Return a hash of the job's input and options."""
        if (request := self.read_manifest().get("request")) is None:
            raise DamagedFileError(self.manifest_file, "/request is missing", _MANIFEST_REMEDY)
        return hashlib.sha256(json.dumps(request).encode()).hexdigest()

    def iter_tables(
        self, columns: list[str] | None = None, manifest: Manifest | None = None
    ) -> Iterator[pa.Table]:
        """Yield the table of each result file, in the order of the input.

        Args:
            columns: The columns to read, or None for all.
            manifest: The manifest of a job that has not written it yet.

        Raises:
            ToxspansError: A file is damaged or missing, or the row count is not the manifest's.
        """
        counts, names = (manifest or self.manifest).counts, self.spans.list_files()
        if foreign_names := [name for name in names if not is_part_name(name)]:
            raise ToxspansError(
                f"{self.spans / foreign_names[0]} is not a result file: move it elsewhere"
            )
        expected_names = map(format_part_name, range(min(counts.get("files", 0), len(names) + 1)))
        if missing_names := set(expected_names) - set(names):
            raise ToxspansError(f"{self.spans / min(missing_names)} is missing: {REBUILD_REMEDY}")
        row_count = 0
        for name in names:
            table = self.read_part(name, columns)
            row_count += len(table)
            yield table.replace_schema_metadata()
        if row_count != counts["comments"]:
            raise ToxspansError(
                f"{self.spans} holds {row_count} rows, but its manifest says {counts['comments']}: "
                f"{REBUILD_REMEDY}"
            )

    def iter_detections(self) -> Iterator[Detection]:
        """Yield each comment's detection, in the order of the input."""
        return (
            deserialize_detection(row) for table in self.iter_tables() for row in table.to_pylist()
        )

    def read_label_names(self) -> list[str]:
        """Return the model's label names, from the first row that has no error."""
        for table in self.iter_tables(["labels", "error"]):
            for labels in table["labels"].filter(table["error"].is_null())[:1].to_pylist():
                return [name for name, _ in labels]
        return []
