"""The package as a user installs it: a wheel, in an environment with only the core."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from tests.support.jobs import ROOT
from toxspans.version import VERSION

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
UV = [sys.executable, "-m", "uv", "--quiet"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "toxspans", source / "toxspans")
    for name in ("pyproject.toml", "README.md", "LICENSE", "NOTICE"):
        shutil.copy(ROOT / name, source)
    subprocess.run([*UV, "build", "--wheel", "--python", sys.executable], cwd=source, check=True)
    return next((source / "dist").glob("*.whl"))


@pytest.fixture(scope="module")
def environment(wheel, tmp_path_factory):
    directory = tmp_path_factory.mktemp("environment")
    subprocess.run([*UV, "venv", "--python", sys.executable, directory], check=True)
    options = ["--python", directory, "--no-build", "--constraints", ROOT / "requirements.txt"]
    subprocess.run([*UV, "pip", "install", *options, wheel], check=True)
    return directory


@pytest.fixture
def run_installed(environment, tmp_path):
    def run(*arguments, status=0):
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        process = subprocess.run(
            [environment / "bin" / "toxspans", *map(str, arguments)],
            cwd=tmp_path,
            env=variables | {"TOXSPANS_CACHE": str(environment / "cache")},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert process.returncode == status, process.stderr
        return process

    return run


@pytest.mark.slow
def test_wheel_has_every_package_file_and_the_licence(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    files = (path for path in (ROOT / "toxspans").rglob("*") if path.is_file())
    assert {str(path.relative_to(ROOT)) for path in files if path.suffix != ".pyc"} <= names
    assert {"LICENSE", "NOTICE"} <= {Path(name).name for name in names}


@pytest.mark.slow
def test_core_is_small_and_has_no_torch(environment):
    (packages,) = environment.glob("lib/*/site-packages")
    assert not {"torch", "transformers", "scipy", "spacy"} & {
        path.name for path in packages.iterdir()
    }
    files = (path for path in packages.rglob("*") if path.is_file() and path.suffix != ".pyc")
    # pip also writes about 160 MB of bytecode, and the limit with that is 900 MB.
    assert sum(path.stat().st_size for path in files) < 720e6


@pytest.mark.slow
def test_core_runs_the_lime_job_and_reads_its_results(run_installed, tmp_path):
    job = run_installed("detect", "--method=lime", "--output=out")
    assert "Only an [idiot] would" in job.stdout
    assert str(tmp_path / "out" / "report.html") in job.stdout
    assert all(
        re.fullmatch(r"\d+/10 comments after [\d:]+", line) for line in job.stderr.splitlines()
    )

    run_installed("export", "out", "--output=queue.xlsx")
    run_installed("export", "out", "--format=doccano", "--output=gold.jsonl")
    scores = run_installed("evaluate", "--predictions=out", "--gold=gold.jsonl")
    assert "1.00000" in scores.stdout
    analysis = run_installed(
        "analyse", "--predictions=out", "--gold=gold.jsonl", "--output=analysis"
    )
    assert ".[plots]" in analysis.stderr
    assert (tmp_path / "analysis" / "analysis.md").is_file()


@pytest.mark.slow
def test_core_explains_a_bert_classifier(run_installed, model):
    process = run_installed("detect", "you idiot", "--method=erasure", f"--model={model}")
    assert "you [idiot]" in process.stdout
    assert process.stderr == ""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        (["train-tagger", "--train=a.csv", "--output=out"], "training"),
        (["train-built-in", "--data=data", "--output=out"], "training"),
        (["detect", "idiot", "--method=lime", "--estimator=stock"], "training"),
        (["detect", "idiot", "--device=cuda"], "torch"),
        (["detect", "idiot", f"--model={ROOT}/tests/fixtures/format-1/bilstm"], "torch"),
    ],
)
def test_missing_extra_gives_the_install_command(run_installed, arguments, extra):
    (line,) = run_installed(*arguments, status=2).stderr.splitlines()
    assert f'pip install ".[{extra}]"' in line


@pytest.mark.slow
def test_version(run_installed):
    assert run_installed("--version").stdout == f"toxspans {VERSION}\n"


def test_files_agree_on_the_python_version():
    version = (ROOT / ".python-version").read_text().strip()
    assert PROJECT["requires-python"].startswith(f">={version},<")
    assert f"FROM python:{version}-" in (ROOT / "cluster" / "Dockerfile").read_text()


@pytest.mark.parametrize("name", ["requirements.txt", "requirements-dev.txt"])
def test_requirements_pin_the_core_and_name_no_index(name):
    content = (ROOT / name).read_text()
    required = {re.match(r"[\w-]+", line)[0].lower() for line in PROJECT["dependencies"]}
    assert required <= set(re.findall(r"^([\w-]+)==", content, re.MULTILINE))
    assert "://" not in content
