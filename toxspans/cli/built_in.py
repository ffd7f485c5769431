"""`toxspans train-built-in`: rebuilds the built-in model from public data."""

import argparse
from typing import Any

from toxspans.cli.flags import add_flags
from toxspans.distributed.output import OutputSettings
from toxspans.distributed.settings import WorkerSettings
from toxspans.distributed.training.train_built_in import run_built_in_training
from toxspans.extras import require_extra
from toxspans.reports.tables import format_markdown_table
from toxspans.reports.terminal import escape_control_characters
from toxspans.settings import parse_settings
from toxspans.training.built_in.settings import BuiltInSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, [OutputSettings, BuiltInSettings, WorkerSettings])


def run_command(options: dict[str, Any]) -> None:
    require_extra("training", "toxspans train-built-in")
    output = parse_settings(OutputSettings, options)
    card = run_built_in_training(
        parse_settings(BuiltInSettings, options), output, parse_settings(WorkerSettings, options)
    )
    print(format_markdown_table([{f"dev {name}": value for name, value in card["dev"].items()}]))
    print(f"Results are in {escape_control_characters(str(output.get_directory()))}")
