"""Checks the links, flags and examples of the README and the manual."""

import contextlib
import functools
import io
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from tests.support.jobs import ROOT, read_rows, run_command
from toxspans.cli import main

README = ROOT / "README.md"
USAGE = ROOT / "docs" / "usage.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
COMMENTS = ["You absolute idiot.", "Thanks for the clear report.", "What a moron."]
EXPECTED_SPANS = [["idiot"], [], ["moron"]]

CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*")
SETUP_PROGRAMS = {"cd", "git", "make", "pip", "source"}
EXTERNAL_PROGRAMS = SETUP_PROGRAMS | {"aws", "docker", "pytest", "ray", "ruff", "tensorboard", "uv"}

parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read_prose(page):
    return CODE_BLOCK.sub("", page.read_text())


def read_code_blocks(page, language):
    return [code for name, code in CODE_BLOCK.findall(page.read_text()) if name == language]


def read_shell_lines(page):
    """Return the commands of the `sh` blocks of `page`, without comments or line continuations."""
    lines = "".join(read_code_blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [command for line in lines if (command := re.sub(r"(^|\s)#.*", "", line).strip())]


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"^#+ (.+)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_valid_link(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in list_anchors(target))


@functools.cache
def read_help(*command):
    with contextlib.redirect_stdout(io.StringIO()) as stdout, pytest.raises(SystemExit):
        main([*command, "--help"])
    return stdout.getvalue()


def list_subcommands():
    return re.findall(r"^ {4}([a-z][a-z-]+)", read_help(), re.MULTILINE)


def list_flags(*command):
    """Return the flags that `toxspans COMMAND` declares, but not those in its help texts."""
    declarations = re.findall(r"^  (-[\w-]+(?:, -[\w-]+)*)", read_help(*command), re.MULTILINE)
    return set(FLAG.findall(" ".join(declarations)))


def list_script_flags():
    """Return the flags of the benchmarks and the local cluster, whose imports may be missing."""
    scripts = [*(ROOT / "benchmarks").rglob("*.py"), ROOT / "cluster" / "local.py"]
    pattern = re.compile(r'add_argument\(\s*"(--[\w-]+)"')
    return {flag for script in scripts for flag in pattern.findall(script.read_text())}


def find_unknown_flags(command_line, known_flags):
    """Return the flags of `command_line` that its subcommand, or else `known_flags`, lacks."""
    words = command_line.split(" -- ")[-1].split()  # `ray job submit -- COMMAND`
    if not words or words[0] in EXTERNAL_PROGRAMS:
        return set()
    if words[0] == "toxspans":
        words = words[1:]
    if words and words[0] in list_subcommands():
        known_flags = list_flags(words[0])
    return set(FLAG.findall(" ".join(words))) - known_flags


def run_python_examples(examples):
    """Execute `examples` in one namespace, and return it."""
    namespace = {}
    for example in examples:
        exec(example, namespace)
    return namespace


def list_span_texts(span_lists):
    return [[span["text"] for span in spans] for spans in span_lists]


@pytest.fixture
def comments_directory(tmp_path, monkeypatch):
    """A working directory with a comments.csv."""
    pd.DataFrame({"text": COMMENTS, "author": "a"}).to_csv(tmp_path / "comments.csv", index=False)
    monkeypatch.chdir(tmp_path)


@parametrize_pages
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", read_prose(page))
    assert [link for link in links if not is_valid_link(page, link)] == []


@parametrize_pages
def test_documented_flags_exist(page):
    known_flags = list_flags().union(list_script_flags(), *map(list_flags, list_subcommands()))
    snippets = read_shell_lines(page) + re.findall(r"`([^`]+)`", read_prose(page))
    command_lines = [part for snippet in snippets for part in snippet.split(" | ")]
    unknown_flags = {line: find_unknown_flags(line, known_flags) for line in command_lines}
    assert {line: flags for line, flags in unknown_flags.items() if flags} == {}


def test_flag_check_rejects_flag_of_another_subcommand():
    assert find_unknown_flags("toxspans export out/ --top 5 --peel", {"--peel"}) == {"--peel"}


# `ray_session` comes first, so that the shared Ray does not start in a temporary directory.
def test_readme_commands_write_results(ray_session, comments_directory):
    stdout = ""
    for program, *arguments in map(shlex.split, read_shell_lines(README)):
        if program not in SETUP_PROGRAMS:
            assert program == "toxspans"
            stdout += run_command(*arguments).stdout

    assert "You absolute [idiot]." in stdout
    rows = read_rows(Path("out"))
    assert list_span_texts(row["spans"] for row in rows) == EXPECTED_SPANS
    assert rows[0]["input"] == {"author": "a"}
    assert Path("out/report.html").is_file()
    queue = pd.read_excel("queue.xlsx", engine="calamine")
    assert sorted(queue["text"]) == sorted(COMMENTS)
    assert queue["text"].iloc[-1] == COMMENTS[1]


def test_readme_python_examples_print_spans(comments_directory, capsys):
    run_python_examples(read_code_blocks(README, "python"))
    assert "idiot" in capsys.readouterr().out


def test_usage_python_examples_detect_spans(comments_directory, capsys):
    # The Ray Dataset example needs a cluster that the user has started.
    examples = [code for code in read_code_blocks(USAGE, "python") if "distributed" not in code]
    namespace = run_python_examples(examples)

    toxic_line, clean_line = capsys.readouterr().out.splitlines()
    assert toxic_line.endswith("[(13, 18, 'idiot')]")
    assert clean_line.endswith("[]")
    assert list_span_texts(namespace["frame"]["spans"]) == EXPECTED_SPANS
