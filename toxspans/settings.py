"""Typed settings. An option is declared once, and its validation, flag and help follow from that.

A `Settings` dataclass holds options, declared with `setting`, and other `Settings` as nested
groups. Flags, keywords and manifests are flat: `parse_settings` and `flatten_settings` convert.
"""

import dataclasses
import math
import numbers
import os
import typing
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from toxspans.errors import ToxspansError

REQUIRED = dataclasses.MISSING
"""The default of an option whose value the parser supplies."""
_ACCEPTED_TYPES: dict[type, Any] = {
    int: numbers.Integral,
    float: numbers.Real,
    str: (str, os.PathLike),
}


@dataclasses.dataclass(frozen=True)
class Option:
    """The declaration of one option. `setting` describes the attributes."""

    name: str
    value_type: type
    default: Any
    help: str
    choices: Sequence[str]
    low: float
    high: float
    bare_value: str | None

    def validate(self, value: Any) -> Any:
        """Return `value` as `value_type`, or raise a ToxspansError that names the valid values."""
        if value is None and self.default is None:
            return None
        if not isinstance(value, _ACCEPTED_TYPES.get(self.value_type, self.value_type)):
            expected = f"of type {self.value_type.__name__}"
        elif self.choices and value not in self.choices:
            expected = "one of " + ", ".join(self.choices)
        elif self.value_type in (int, float) and not self.low <= value <= self.high:
            is_bounded = self.high < math.inf
            expected = f"from {self.low} to {self.high}" if is_bounded else f"at least {self.low}"
        else:
            return self.value_type(value)
        raise ToxspansError(f"{format_flag(self.name)} must be {expected}, not {value!r}")

    def parse_values(self, text: str) -> list[Any]:
        """Return the distinct comma-separated values in `text`, each validated."""
        booleans = {"true": True, "false": False}
        parse: Any = booleans.__getitem__ if self.value_type is bool else self.value_type
        try:
            values = [parse(part.strip()) for part in text.split(",")]
        except KeyError, ValueError:
            raise ToxspansError(
                f"{format_flag(self.name)} takes comma-separated values of type "
                f"{self.value_type.__name__}, not {text!r}"
            ) from None
        return list(dict.fromkeys(map(self.validate, values)))


def setting(
    default: Any,
    help: str,
    *,
    choices: Sequence[str] = (),
    low: float = -math.inf,
    high: float = math.inf,
    bare_value: str | None = None,
) -> Any:
    """Declare a field of a `Settings` dataclass as an option.

    Args:
        default: The default. None means that toxspans resolves the value, or needs none.
        help: The text that `--help` shows.
        choices: The valid strings, if they are limited.
        low: The minimum of a number.
        high: The maximum of a number.
        bare_value: The value of the flag when it is given without one.
    """
    metadata: dict[str, Any] = {"help": help, "choices": choices, "bare_value": bare_value}
    metadata |= {"low": low, "high": high}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """A group of options and of nested groups. Creating one validates its options."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if field.metadata:
                value = _make_option(field).validate(getattr(self, field.name))
                object.__setattr__(self, field.name, value)


def _make_option(field: dataclasses.Field[Any]) -> Option:
    value_type: Any = (typing.get_args(field.type) or (field.type,))[0]  # int, for int | None.
    return Option(field.name, value_type, field.default, **field.metadata)


def _iter_options(settings_type: Any) -> Iterator[Option]:
    for field in dataclasses.fields(settings_type):
        if field.metadata:
            yield _make_option(field)
        else:
            yield from _iter_options(field.type)


def list_options(*settings_types: type[Settings]) -> dict[str, Option]:
    """Return the options of `settings_types` and of their nested groups, by name."""
    return {option.name: option for group in settings_types for option in _iter_options(group)}


def parse_settings[S: Settings](settings_type: type[S], options: Mapping[str, Any]) -> S:
    """Build a `settings_type` from flat `options`. Other keys are ignored; None is the default.

    Raises:
        ToxspansError: A value is invalid.
    """
    values = {}
    for field in dataclasses.fields(settings_type):
        if not field.metadata:
            values[field.name] = parse_settings(typing.cast(Any, field.type), options)
        elif options.get(field.name) is not None:
            values[field.name] = options[field.name]
    return settings_type(**values)


def flatten_settings(settings: Settings) -> dict[str, Any]:
    """Return the value of every option in `settings`, by its documented name."""
    options: dict[str, Any] = {}
    for field in dataclasses.fields(settings):
        value = getattr(settings, field.name)
        options |= {field.name: value} if field.metadata else flatten_settings(value)
    return options


def replace_options[S: Settings](settings: S, changes: Mapping[str, Any]) -> S:
    """Return a copy of `settings` with the flat `changes`, whichever groups hold them."""
    return parse_settings(type(settings), flatten_settings(settings) | dict(changes))


def format_flag(name: str) -> str:
    """Return the command-line flag of the option `name`: `--min-toxicity` for `min_toxicity`."""
    return "--" + name.replace("_", "-")
