"""Commands that read damaged results give one line that names the file."""

import os
import shutil

import pytest

from tests.support.jobs import ROOT, run_command
from tests.support.mutations import mutate_bytes, mutate_json
from toxspans.cli import main
from toxspans.storage.location import Location
from toxspans.storage.parquet import load_parquet, write_parquet

MUTATION_COUNT = int(os.environ.get("TOXSPANS_TEST_MUTATIONS", 20))
PART = "spans/part-0000000.parquet"


@pytest.fixture
def results(tmp_path):
    """Results of format 1, whose part has no checksum."""
    return shutil.copytree(ROOT / "tests/fixtures/format-1/results", tmp_path / "results")


@pytest.fixture
def commands(results, tmp_path):
    (tmp_path / "gold.csv").write_text('text,spans\nThanks for the article.,"[0, 1]"\n')
    output_flags = [f"--output={tmp_path}/output.csv", "--overwrite"]
    return [
        ["report", str(results), *output_flags],
        ["export", str(results), "--threshold=0.1", *output_flags],
        ["evaluate", f"--predictions={results}", f"--gold={tmp_path}/gold.csv"],
    ]


def test_damaged_or_missing_part_is_named(results, commands):
    file = Location.parse(results / PART)
    table = load_parquet(file)
    write_parquet(table, file)
    variants = list(mutate_bytes(file.read(), flip_count=3))
    for other_table in (table.drop_columns("spans"), table.set_column(3, "text", table["row"])):
        write_parquet(other_table, file)
        variants.append(file.read())
    for variant in [*variants, None]:
        file.delete() if variant is None else file.write(variant)
        for command in commands:
            (line,) = run_command(*command, status=2).stderr.splitlines()
            assert f"{file} is {'missing' if variant is None else 'damaged'}" in line
            assert line.endswith("again to rebuild it")


@pytest.mark.parametrize("name", ["manifest.json", PART])
def test_mutated_file_gives_no_traceback(results, commands, name, capsys):
    content = (results / name).read_bytes()
    variants = list(mutate_bytes(content, MUTATION_COUNT))
    if name.endswith(".json"):
        variants += mutate_json(content, MUTATION_COUNT)
    failures = []
    for variant in variants:
        (results / name).write_bytes(variant)
        for command in commands:
            try:
                main(command)
            except Exception as error:
                failures.append(f"{command[0]}: {error!r}")
            assert capsys.readouterr().err.count("\n") <= 1
    assert failures == []
