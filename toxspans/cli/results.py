"""`toxspans report` and `toxspans export`, which read a finished job's results."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from toxspans.cli.flags import add_flags
from toxspans.decoding.thresholds import ThresholdSettings
from toxspans.errors import ToxspansError
from toxspans.evaluation.stored import GoldSettings
from toxspans.reports.export import ExportSettings, export_results
from toxspans.reports.page import render_report
from toxspans.reports.reference import GoldReference, Reference, RunReference
from toxspans.reports.terminal import escape_control_characters
from toxspans.results.store import Results
from toxspans.settings import Settings, parse_settings, setting
from toxspans.storage.location import Location


@dataclass(frozen=True, kw_only=True)
class ReportSettings(Settings):
    """The options of `toxspans report`, apart from `GoldSettings`."""

    output: str | None = setting(None, "the file to write (default: the job's report.html)")
    overwrite: bool = setting(False, "replace --output even if it is not a toxspans report")
    compare: str | None = setting(None, "another job's output directory for the same comments")


@dataclass(frozen=True)
class ResultsCommand:
    """A subcommand whose positional argument is a job's output directory."""

    settings_types: tuple[type[Settings], ...]
    handler: Callable[..., str]
    """Takes the results and an instance of each of `settings_types`. Returns a line to print."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        """Add the command's arguments to `parser`."""
        parser.add_argument("results", help="a job's output directory, local or s3://")
        add_flags(parser, self.settings_types)

    def run_command(self, options: dict[str, Any]) -> None:
        """Run the command with the parsed command-line `options`."""
        results = Results(Location.parse(options["results"]))
        settings = [parse_settings(cls, options) for cls in self.settings_types]
        print(escape_control_characters(self.handler(results, *settings)))


def _write_report(results: Results, settings: ReportSettings, gold: GoldSettings) -> str:
    path = settings.output or str(results.report_file)
    overwrite = settings.overwrite or results.is_report(Location.parse(path))
    file = results.resolve_side_output(path, overwrite)
    reference: Reference | None = None
    if settings.compare and gold.gold:
        raise ToxspansError("set --gold or --compare, not both")
    if gold.gold:
        reference = GoldReference(gold.read_gold_rows())
    elif settings.compare:
        reference = RunReference(Results(Location.parse(settings.compare)))
    file.write(render_report(results, results.manifest, reference))
    return f"The report is in {file}"


def _write_export(results: Results, settings: ExportSettings, overrides: ThresholdSettings) -> str:
    row_count = export_results(results, settings, overrides)
    return f"{row_count:,} comments are in {settings.output}"


COMMANDS = {
    "report": ResultsCommand((ReportSettings, GoldSettings), _write_report),
    "export": ResultsCommand((ExportSettings, ThresholdSettings), _write_export),
}
