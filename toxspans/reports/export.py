"""Exports stored results: all rows, the top rows by priority, or an audit sample."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from toxspans.decoding.thresholds import ThresholdSettings
from toxspans.errors import ToxspansError
from toxspans.evaluation.comments import AUDIT_WEIGHT, is_flagged
from toxspans.evaluation.stored import rethreshold_tables
from toxspans.reports import spreadsheets, tool_formats
from toxspans.reports.top_rows import TopRows, to_float_array
from toxspans.results.store import Results, Row
from toxspans.settings import Settings, setting

type Writer = Callable[[Iterable[Row], Path, Results], None]
"""Takes the rows to export, the local file to write, and the run that the rows are from."""

_WRITERS: dict[str, Writer] = {
    "jsonl": tool_formats.write_jsonl,
    "csv": spreadsheets.write_csv,
    "xlsx": spreadsheets.write_xlsx,
    "masked": tool_formats.write_masked,
    "semeval": tool_formats.write_semeval,
    "label-studio": tool_formats.write_label_studio,
    "doccano": tool_formats.write_doccano,
    "perspective": tool_formats.write_perspective,
}
_TABULAR_FORMATS = ("jsonl", "csv", "xlsx")
_AUDIT_COLUMNS = ("id", "row", "source", "text", "input")


@dataclass(frozen=True, kw_only=True)
class ExportSettings(Settings):
    """The options of `toxspans export`, apart from thresholds."""

    output: str | None = setting(None, "the file to write, local or s3://")
    overwrite: bool = setting(False, "replace --output if it exists")
    format: str | None = setting(
        None, "(default: jsonl, csv or xlsx, by the suffix of --output)", choices=tuple(_WRITERS)
    )
    top: int | None = setting(None, "only this many comments, highest priority first", low=1)
    audit: int | None = setting(
        None, "a random sample of this size to label: half flagged comments, half others", low=2
    )
    seed: int = setting(0, "the random seed of --audit", low=0, high=2**32 - 1)


def export_results(results: Results, settings: ExportSettings, overrides: ThresholdSettings) -> int:
    """Write `results`, under the threshold `overrides`, atomically to `settings.output`.

    Returns:
        The number of comments written.

    Raises:
        ToxspansError: The output exists, `settings` conflict, the stored scores do not support
            `overrides`, or the rows exceed a limit of the format.
    """
    file = results.resolve_side_output(settings.output, settings.overwrite)
    format_name = _resolve_format(settings, file.name)
    if format_name == "xlsx":
        total = results.manifest.counts["comments"]
        spreadsheets.check_row_count(min(total, settings.top or settings.audit or total))
    include_words = format_name == "jsonl" and not settings.audit
    tables = rethreshold_tables(results, overrides, include_words=include_words)
    if settings.top:
        tables = _select_top_rows(tables, settings.top)
    rows: Iterable[Row] = (row for table in tables for row in table.to_pylist())
    if settings.audit:
        rows = _sample_audit(tables, settings.audit, settings.seed)
    row_count = 0

    def count_rows() -> Iterator[Row]:
        nonlocal row_count
        for row in rows:
            row_count += 1
            yield row

    with file.write_atomically() as temporary_file:
        _WRITERS[format_name](count_rows(), temporary_file, results)
    return row_count


def _resolve_format(settings: ExportSettings, file_name: str) -> str:
    name = settings.format or file_name.rpartition(".")[2].lower()
    if settings.format is None and name not in _TABULAR_FORMATS:
        raise ToxspansError(
            f"cannot infer the format of {file_name}: set --format to one of {', '.join(_WRITERS)}"
        )
    if settings.top and settings.audit:
        raise ToxspansError("set --top or --audit, not both")
    if settings.audit and name not in _TABULAR_FORMATS:
        raise ToxspansError(
            f"--audit does not support --format {name}: use one of {', '.join(_TABULAR_FORMATS)}"
        )
    if settings.top and name == "semeval":
        raise ToxspansError("--format semeval identifies a comment only by its index: drop --top")
    return name


def _select_top_rows(tables: Iterable[pa.Table], count: int) -> Iterator[pa.Table]:
    top_rows = TopRows(count)
    for table in tables:
        top_rows.add_table(table, np.nan_to_num(to_float_array(table["priority"]), nan=-1))
    yield from top_rows.to_table().to_batches(10_000)


def _sample_audit(tables: Iterable[pa.Table], count: int, seed: int) -> list[Row]:
    """Draw `count` rows, stratified by `is_flagged`, each with its inverse sampling probability.

    The rows are shuffled and have no predictions, which would bias the person who labels them.
    """
    rng = np.random.default_rng(seed)
    # Stratum 0 holds the comments that are not flagged, and stratum 1 those that are.
    reservoirs, stratum_sizes = (TopRows(count), TopRows(count)), np.zeros(2, int)
    for table in tables:
        table = table.filter(table["error"].is_null())
        strata, sort_keys = is_flagged(table), rng.random(len(table))
        table = table.select([name for name in _AUDIT_COLUMNS if name in table.schema.names])
        for stratum, reservoir in enumerate(reservoirs):
            reservoir.add_table(table, np.where(strata == stratum, sort_keys, np.nan))
            stratum_sizes[stratum] += np.sum(strata == stratum)
    flagged_count = min(stratum_sizes[1], max(count // 2, count - stratum_sizes[0]))
    rows = []
    for stratum, sample_size in enumerate((count - flagged_count, flagged_count)):
        sample = reservoirs[stratum].to_table()[:sample_size].to_pylist()
        size = stratum_sizes[stratum]
        rows += [row | {"label": None, AUDIT_WEIGHT: float(size / len(sample))} for row in sample]
    return [rows[i] for i in rng.permutation(len(rows))]
