import argparse
from dataclasses import FrozenInstanceError, dataclass
from pathlib import Path

import numpy as np
import pytest

from toxspans import ToxspansError
from toxspans.cli.flags import add_flags
from toxspans.settings import (
    Settings,
    flatten_settings,
    list_options,
    parse_settings,
    replace_options,
    setting,
)


@dataclass(frozen=True, kw_only=True)
class OptimizerSettings(Settings):
    learning_rate: float = setting(0.1, "the step size", low=0, high=1)
    schedule: str = setting("linear", "the decay", choices=("linear", "cosine"))


@dataclass(frozen=True, kw_only=True)
class RunSettings(Settings):
    optimizer: OptimizerSettings
    epochs: int | None = setting(None, "the number of epochs", low=1)
    log_file: str | None = setting(None, "the log", bare_value="run.log")
    shuffle: bool = setting(True, "shuffle the data")
    verbose: bool = setting(False, "log each step")


def test_parse_uses_defaults_for_none_and_ignores_unknown_keys():
    settings = parse_settings(RunSettings, {"learning_rate": None, "unknown": 1})
    assert settings == RunSettings(optimizer=OptimizerSettings())


def test_flatten_is_the_inverse_of_parse():
    options = {"learning_rate": 0.0, "schedule": "cosine", "epochs": 2}
    options |= {"log_file": None, "shuffle": False, "verbose": True}
    assert flatten_settings(parse_settings(RunSettings, options)) == options
    assert list(list_options(RunSettings)) == list(options)


def test_values_are_converted_to_their_declared_types():
    options = {"learning_rate": 1, "epochs": np.int64(2), "log_file": Path("run.log")}
    values = flatten_settings(parse_settings(RunSettings, options))
    assert [type(values[name]) for name in options] == [float, int, str]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learning_rate": 2}, "--learning-rate must be from 0 to 1, not 2"),
        ({"learning_rate": float("nan")}, "from 0 to 1, not nan"),
        ({"schedule": "step"}, "--schedule must be one of linear, cosine, not 'step'"),
        ({"epochs": 0}, "--epochs must be at least 1, not 0"),
        ({"epochs": 1.5}, "--epochs must be of type int, not 1.5"),
        ({"shuffle": "no"}, "--shuffle must be of type bool, not 'no'"),
    ],
)
def test_error_names_the_flag_and_the_value(options, message):
    with pytest.raises(ToxspansError, match=message):
        parse_settings(RunSettings, options)


def test_settings_are_validated_on_creation_and_frozen():
    with pytest.raises(ToxspansError, match="of type float, not None"):
        OptimizerSettings(learning_rate=None)
    with pytest.raises(FrozenInstanceError):
        OptimizerSettings().learning_rate = 0.5


def test_replace_options_changes_a_nested_group():
    settings = replace_options(parse_settings(RunSettings, {"epochs": 2}), {"schedule": "cosine"})
    assert settings == RunSettings(optimizer=OptimizerSettings(schedule="cosine"), epochs=2)


def test_parse_values_validates_and_deduplicates():
    options = list_options(RunSettings)
    assert options["epochs"].parse_values("2, 1,2") == [2, 1]
    assert options["shuffle"].parse_values("true,false") == [True, False]
    with pytest.raises(ToxspansError, match="values of type int, not '1,many'"):
        options["epochs"].parse_values("1,many")
    with pytest.raises(ToxspansError, match="at least 1, not 0"):
        options["epochs"].parse_values("1,0")


def test_flags_are_derived_from_options():
    parser = argparse.ArgumentParser()
    add_flags(parser, [RunSettings], exclude={"schedule"})
    options = parser.parse_args(["--epochs=2", "--log-file", "--no-shuffle", "--verbose"])
    assert vars(options) == {
        "learning_rate": None,
        "epochs": 2,
        "log_file": "run.log",
        "shuffle": False,
        "verbose": True,
    }
    assert "(default: 0.1)" in parser.format_help()
