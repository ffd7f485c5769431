import subprocess
import sys

import pytest

from tests.support.jobs import ROOT, run_command
from toxspans.cli.training import COMMANDS

PRINT_HELP_WITHOUT_EXTRAS = """
import contextlib, sys

# A None entry makes the import of that module fail.
extras = "torch transformers spacy scipy sklearn lime optuna pooch tensorboardX"
sys.modules.update(dict.fromkeys(extras.split()))
from toxspans.cli import main

for name in sys.argv[1:]:
    with contextlib.suppress(SystemExit):
        main([name, "--help"])
"""


def test_help_needs_no_extra():
    command = [sys.executable, "-c", PRINT_HELP_WITHOUT_EXTRAS, *COMMANDS]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert process.returncode == 0, process.stderr
    assert process.stdout.count("usage:") == len(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_missing_extra_is_reported_before_any_work(name, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    (line,) = run_command(name, f"--output={tmp_path}/out", status=2).stderr.splitlines()
    assert f"toxspans {name} needs the training extra" in line
    assert not (tmp_path / "out").exists()
