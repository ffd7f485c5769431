import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from toxspans.cli import main
from toxspans.methods import METHODS
from toxspans.settings import format_flag, list_options

EXECUTABLE = Path(sys.executable).with_name("toxspans")


def test_text_arguments_are_printed_with_spans_and_flags(model, capsys):
    assert main(["detect", "you idiot \x1b[2J", "[removed]", f"--model={model}"]) == 0
    first_line, second_line = capsys.readouterr().out.splitlines()
    assert first_line.endswith("you [idiot] \\x1b[2J")
    assert second_line.endswith("(removed)")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([__file__], "is a file"),
        (["b.csv", "--input=a.csv"], "in quotes"),
        (["--json", "--input=a.csv"], "--json is for texts"),
    ],
)
def test_mixing_texts_and_files_is_rejected(arguments, message, capsys):
    assert main(["detect", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_piped_line_is_scored_before_end_of_input(model):
    command = [EXECUTABLE, "detect", "--json", f"--model={model}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write("😂 idiot\r\nnice".encode())
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["spans"][0]["start"] == 2
        assert json.loads(process.communicate(b" day")[0])["text"] == "nice day"


@pytest.mark.usefixtures("ray_session")
def test_sample_is_followed_by_a_summary_only_with_output(model, tmp_path, capsys):
    arguments = ["detect", f"--model={model}"]
    assert main(arguments) == 0
    expected_lines = capsys.readouterr().out.splitlines()
    assert len(expected_lines) == 10

    assert main([*arguments, f"--output={tmp_path}"]) == 0
    *lines, summary = capsys.readouterr().out.splitlines()
    assert lines == expected_lines
    assert summary.startswith("10 comments: ")
    assert summary.endswith(f"Open {tmp_path / 'report.html'}")

    assert main([*arguments, f"--output={tmp_path}", "--json"]) == 0
    captured = capsys.readouterr()
    assert len([json.loads(line) for line in captured.out.splitlines()]) == 10
    assert summary in captured.err


def test_help_lists_the_options_of_every_method(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["detect", "--help"])
    options = list_options(*(method.SETTINGS_TYPE for method in METHODS.values()))
    listed_flags = re.findall(r"^  (--[\w-]+)", capsys.readouterr().out, re.MULTILINE)
    assert set(map(format_flag, options)) <= set(listed_flags)
