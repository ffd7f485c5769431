"""Creates command-line flags from settings."""

import argparse
from collections.abc import Container, Iterable
from typing import Any

from toxspans.settings import REQUIRED, Settings, format_flag, list_options


def add_flags(
    parser: argparse.ArgumentParser,
    groups: Iterable[type[Settings]],
    exclude: Container[str] = (),
    title: str | None = None,
) -> None:
    """Add a flag to `parser` for each option of `groups` that is not named in `exclude`.

    An omitted flag parses as None, so that defaults are declared only in the settings. With a
    `title`, `--help` lists the flags in a section of their own.
    """
    section = parser.add_argument_group(title) if title else parser
    for option in list_options(*groups).values():
        if option.name in exclude:
            continue
        arguments: dict[str, Any] = {"default": None, "help": option.help}
        if option.value_type is bool:
            is_opt_in = option.default is False
            arguments["action"] = "store_true" if is_opt_in else argparse.BooleanOptionalAction
        else:
            arguments |= {"type": option.value_type, "choices": option.choices or None}
            if option.bare_value:
                arguments |= {"nargs": "?", "const": option.bare_value}
            if option.default not in (None, REQUIRED):
                arguments["help"] += f" (default: {option.default})"
        section.add_argument(format_flag(option.name), **arguments)
