"""`toxspans detect`: scores texts in this process, or files in a Ray job."""

import argparse
import codecs
import io
import os
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.resources import files
from typing import Any

from toxspans.cli.flags import add_flags
from toxspans.decoding.thresholds import ThresholdSettings
from toxspans.detector import Detector, count_available_cpus
from toxspans.distributed.detection import job
from toxspans.distributed.detection.job import JobSettings
from toxspans.distributed.runtime import is_on_cluster
from toxspans.errors import ToxspansError
from toxspans.methods import METHODS, parse_method_settings
from toxspans.methods.base import MethodSettings
from toxspans.models.settings import ModelSettings
from toxspans.readers.comments import CommentReader, InputSettings
from toxspans.reports.terminal import escape_control_characters, format_detection
from toxspans.reports.tool_formats import format_json_line
from toxspans.results.store import Results, serialize_detection
from toxspans.settings import format_flag, list_options, parse_settings
from toxspans.spans import FLAGS, Detection
from toxspans.storage.location import Location
from toxspans.text.normalization import replace_surrogates

_USAGE = """%(prog)s [options] TEXT [TEXT ...]
       %(prog)s [options] < FILE
       %(prog)s [options] --input INPUT --output OUTPUT"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `toxspans detect` to `parser`."""
    parser.usage = _USAGE
    parser.add_argument(
        "texts",
        nargs="*",
        metavar="TEXT",
        help="comments to score without a job; - reads one per line from standard input",
    )
    parser.add_argument("--json", action="store_true", help="print their results as JSON Lines")
    # Declared here because the choices are the registry's keys, and the default is inferred.
    parser.add_argument(
        "--method",
        choices=METHODS,
        metavar="METHOD",
        help="how words are scored: %(choices)s "
        "(default: the model's method; lime for a classifier)",
    )
    add_flags(parser, [InputSettings, JobSettings], title="files")
    add_flags(parser, [ModelSettings], title="model")
    add_flags(parser, [ThresholdSettings], title="thresholds")
    method_groups = [method.SETTINGS_TYPE for method in METHODS.values()]
    declared_names = {"method", *list_options(ModelSettings, ThresholdSettings)}
    add_flags(parser, method_groups, exclude=declared_names, title="scoring")


def run_command(options: dict[str, Any]) -> None:
    """Score the texts, standard input, `--input` or the bundled sample, as `options` select."""
    source = parse_settings(InputSettings, options)
    job_settings = parse_settings(JobSettings, options)
    texts, as_json, reads_stdin = (options.pop(name) for name in ("texts", "json", "reads_stdin"))
    job_options = {name: options.pop(name) for name in list_options(InputSettings, JobSettings)}
    del job_options["encoding"]  # It also applies to standard input.
    job_flags = [format_flag(name) for name, value in job_options.items() if value is not None]
    if texts and job_flags:
        raise ToxspansError(
            f"{job_flags[0]} is for files: give texts or --input, and put a pattern in quotes"
        )
    if len(texts) == 1 and "." in texts[0] and os.path.isfile(texts[0]):  # noqa: PTH113
        raise ToxspansError(f"{texts[0]} is a file: give it as --input, with an --output")
    if as_json and source.input is not None:
        raise ToxspansError("--json is for texts, not --input: use toxspans export on the results")

    method = parse_method_settings(options)
    if texts or (reads_stdin and not job_flags and _is_stdin_redirected()):
        detector = Detector.from_settings(method, count_available_cpus())
        batches = [texts] if texts and texts != ["-"] else _read_stdin_batches(source.encoding)
        for batch in batches:
            _print_detections(detector.stream(map(replace_surrogates, batch)), as_json)
    elif source.input is None:
        _run_sample(source, job_settings, method, as_json)
    else:
        print(_format_summary(job.run_detection(source, job_settings, method)))


def _is_stdin_redirected() -> bool:
    mode = os.fstat(0).st_mode if sys.stdin else 0
    return stat.S_ISFIFO(mode) or stat.S_ISREG(mode) or stat.S_ISSOCK(mode)


def _read_stdin_batches(encoding: str | None) -> Iterator[list[str]]:
    """Yield the complete lines of each read, so that a live feed gets results without delay."""
    try:
        byte_decoder = codecs.getincrementaldecoder(encoding or "utf-8-sig")()
        decoder, partial_line = io.IncrementalNewlineDecoder(byte_decoder, translate=True), ""
        while block := os.read(0, 2**16):
            *lines, partial_line = (partial_line + decoder.decode(block)).split("\n")
            yield lines
        if last_line := partial_line + decoder.decode(b"", final=True):
            yield [last_line.removesuffix("\n")]
    except UnicodeError, LookupError:
        raise ToxspansError(
            f"standard input is not {encoding or 'UTF-8'} text: set --encoding to its encoding"
        ) from None


def _print_detections(detections: Iterable[Detection], as_json: bool) -> None:
    use_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for detection in detections:
        if as_json:
            print(format_json_line({"text": detection.text} | serialize_detection(detection)))
        else:
            print(format_detection(detection, colour=use_colour))
    sys.stdout.flush()


def _format_summary(results: Results) -> str:
    counts = results.manifest.counts
    summary = (
        f"{counts['comments']:,} comments: {counts['explained']:,} explained, "
        f"{counts['with_spans']:,} with spans, {counts['errors']:,} with errors"
    )
    if flagged_count := sum(counts[flag] for flag in FLAGS):
        summary += f", {flagged_count:,} flagged for review"
    if skipped_count := counts.get("skipped"):
        summary += f", {skipped_count:,} left out as seen"
    if skipped_files := results.manifest.skipped_files:
        noun = "file" if len(skipped_files) == 1 else "files"
        summary += f", {len(skipped_files):,} {noun} not read"
    lines = [f"Not read: {name}: {reason}" for name, reason in skipped_files.items()]
    lines.append(f"{summary}. Open {results.report_file}")  # Last, so a long list cannot hide it.
    return "\n".join(map(escape_control_characters, lines))


def _run_sample(
    source: InputSettings, job_settings: JobSettings, method: MethodSettings, as_json: bool
) -> None:
    source = replace(source, input=str(files("toxspans.readers") / "sample.csv"))
    output = job_settings.output
    with tempfile.TemporaryDirectory() as temporary_directory:
        if is_on_cluster() and output is None:  # The nodes may share no storage.
            comments = CommentReader(source, Location.parse(temporary_directory))
            texts = [comment.text for comment in comments]
            _print_detections(job.run_in_memory(texts, method), as_json)
            return
        job_settings = replace(job_settings, output=output or temporary_directory)
        results = job.run_detection(source, job_settings, method)
        _print_detections(results.iter_detections(), as_json)
        if output:  # With --json, standard output must remain valid JSON Lines.
            print(_format_summary(results), file=sys.stderr if as_json else sys.stdout)
