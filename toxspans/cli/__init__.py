"""The `toxspans` command. The scripts in jobs/ call the same `main`."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from toxspans import gc_tuning  # noqa: F401
from toxspans.errors import ToxspansError
from toxspans.reports.terminal import escape_control_characters
from toxspans.version import VERSION

_COMMANDS = {
    "detect": ("detect", "Find the toxic spans in texts, in standard input, or in files."),
    "report": ("results", "Regenerate a job's report.html, with gold spans or a second job."),
    "export": ("results", "Write a job's results for a spreadsheet or another tool."),
    "evaluate": ("evaluate", "Score results against gold spans or comment-level labels."),
    "analyse": ("analyse", "Compare the spans of several systems, and break down their errors."),
    "fetch-data": ("training", "Download CivilAnn and CivilCom, and sample CivilCom."),
    "train-classifier": ("training", "Train a classifier on comment-level labels."),
    "train-tagger": ("training", "Train a tagger on comments with marked spans."),
    "train-baseline": ("training", "Train a lexicon, an SVM or a spaCy tagger."),
    "train-ensemble": ("training", "Train several taggers with cross-validation, and stack them."),
    "distil": ("training", "Distil stored results into one model of toxicity, spans and types."),
    "train-built-in": ("built_in", "Rebuild the built-in model from public data."),
    "sweep-thresholds": ("training", "Find the best thresholds for a job's stored word scores."),
    "sweep-training": ("training", "Train and score a model for each value of given options."),
    "generate-data": ("training", "Generate comments with spans, using a language model."),
}
"""The module and the help text of each subcommand."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ToxspansError(f"{message} (see --help)")


def _parse_arguments(arguments: Sequence[str] | None) -> tuple[Any, dict[str, Any]]:
    """Return the selected subcommand and its options."""
    parser = _Parser(prog="toxspans", description="Find the words that make a comment toxic.")
    parser.add_argument("--version", action="version", version=f"toxspans {VERSION}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (_, help_text) in _COMMANDS.items():
        subparsers.add_parser(name, help=help_text, description=help_text, add_help=False)

    # Imports are slow, so a first pass finds the only subcommand whose module is needed.
    name = parser.parse_known_args(arguments)[0].command
    module = importlib.import_module(f"{__name__}.{_COMMANDS[name][0]}")
    command = getattr(module, "COMMANDS", {name: module})[name]
    subparser = subparsers.choices[name]
    subparser.add_argument("-h", "--help", action="help", help="show this help message and exit")
    command.add_arguments(subparser)
    options = vars(parser.parse_args(arguments))
    del options["command"]
    return command, options


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a subcommand, and return its exit status.

    Args:
        arguments: The command line, or None for `sys.argv`. If a script passes it, standard input
            is read only for the argument `-`.
    """
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The encoding may not cover emoji.
    try:
        command, options = _parse_arguments(arguments)
        command.run_command(options | {"reads_stdin": arguments is None})
    except BrokenPipeError:  # As in `toxspans detect | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ToxspansError, OSError) as error:
        print(f"toxspans: {escape_control_characters(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
