import subprocess
import sys
from pathlib import Path

import pytest

from toxspans.cli import main
from toxspans.version import VERSION

EXECUTABLE = Path(sys.executable).with_name("toxspans")


@pytest.mark.parametrize(
    ("flag", "expected"), [("--help", "export"), ("--version", f"toxspans {VERSION}\n")]
)
def test_top_level_flag_imports_no_library(flag, expected):
    command = [sys.executable, "-X", "importtime", EXECUTABLE, flag]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert expected in process.stdout
    assert not [name for name in ("numpy", "pyarrow", "regex") if name in process.stderr]


def test_subcommand_can_follow_a_double_dash(model, capsys):
    assert main(["--", "detect", f"--model={model}", "you idiot"]) == 0
    assert "you [idiot]" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "required: COMMAND"),
        (["detcet"], "invalid choice"),
        (["--raw", "detect"], "unrecognized arguments: --raw"),
    ],
)
def test_usage_error_is_one_line(arguments, message, capsys):
    assert main(arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
