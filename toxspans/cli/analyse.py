"""`toxspans analyse`: compares systems' spans with gold spans and with each other."""

import argparse
from typing import Any

from toxspans.cli.flags import add_flags
from toxspans.distributed.output import OutputSettings, lock_output
from toxspans.evaluation.analysis import Analysis
from toxspans.evaluation.stored import GoldSettings, read_predicted_offsets
from toxspans.reports.analysis import FILES, write_analysis
from toxspans.reports.tables import format_markdown_table
from toxspans.reports.terminal import escape_control_characters
from toxspans.settings import parse_settings
from toxspans.storage.location import Location
from toxspans.storage.resume import RunState

_RESERVED_NAMES = {"", "comments", "toxic words", "toxic stop words"}
"""The fixed columns of tables that also have a column for each system name."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's flags to `parser`."""
    parser.add_argument(
        "--predictions",
        nargs="+",
        required=True,
        help="jobs' output directories, or SemEval predictions files",
    )
    add_flags(parser, [GoldSettings, OutputSettings])


def run_command(options: dict[str, Any]) -> None:
    """Write the analysis that the parsed command-line `options` request, and print its scores."""

    settings = parse_settings(GoldSettings, options)
    output = parse_settings(OutputSettings, options)
    gold = settings.read_gold_rows()
    locations = list(map(Location.parse, options["predictions"]))
    names = [location.name for location in locations]
    if len(set(names) - _RESERVED_NAMES) < len(names):
        names = [f"{number}: {name}" for number, name in enumerate(names, 1)]
    offsets = [read_predicted_offsets(location, gold) for location in locations]
    analysis = Analysis(gold, dict(zip(names, offsets, strict=True)))
    request = {
        "job": "analyse",
        "gold": str(Location.parse(options["gold"])),
        "predictions": list(map(str, locations)),
    }
    with lock_output(output) as (directory, _):
        RunState(directory, request, FILES, output.overwrite).begin_run()
        write_analysis(analysis, names, directory)
    print(format_markdown_table(analysis.compute_scores()))
    print(f"The full analysis is in {escape_control_characters(str(directory / FILES[0]))}")
