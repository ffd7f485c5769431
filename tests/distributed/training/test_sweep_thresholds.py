import json
import shutil
from itertools import product

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.support.jobs import ROOT, read_rows, run_command
from tests.support.results import write_results
from tests.support.training import read_sweep_table, train_model
from toxspans import Detector
from toxspans.decoding.thresholds import Thresholds
from toxspans.distributed.training.sweep_thresholds import search_grid

GRID = {"min_toxicity": [0.2], "threshold": [0.3, 0.4, 0.5], "relative_threshold": [0.0, 0.5]}


def search(compute_f1, **changes):
    """Return the best row and the final grid, for a run with a `min_toxicity` of 0.2."""

    def evaluate_grid(grid):
        rows = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        return [row | {"f1": compute_f1(row)} for row in rows]

    rows, grid = search_grid(evaluate_grid, GRID | changes, "f1", Thresholds(0.2, 0.5, 0))
    return rows[0], grid


@pytest.mark.parametrize(
    ("name", "values", "optimum", "expected"),
    [
        ("threshold", [0.3, 0.4, 0.5], 0.75, 0.75),
        ("threshold", [0.4, 0.5], 0.1, 0.1),
        ("threshold", [0.4, 0.5], -0.5, 0),
        ("threshold", [-0.2, 0.5], -0.6, -0.6),
        ("threshold", [0.5, 0.9999], 1, 1),
        ("relative_threshold", [0.0, 0.5], 0.9, 0.875),
        ("min_toxicity", [0.5, 0.6], 0, 0.2),
    ],
)
def test_grid_is_widened_towards_the_optimum(name, values, optimum, expected):
    best, grid = search(lambda row: -abs(row[name] - optimum), **{name: values})
    assert best[name] == expected
    assert grid == GRID | {name: grid[name]}


@pytest.mark.parametrize(
    "compute_f1", [lambda row: 1, lambda row: (row["threshold"] < 0.5) - row["relative_threshold"]]
)
def test_grid_is_not_widened_for_a_tie_a_bound_or_a_single_value(compute_f1):
    best, grid = search(compute_f1)
    assert (best["threshold"], best["relative_threshold"], grid) == (0.4, 0, GRID)


def test_open_edge_is_not_saved_and_curves_are_over_the_threshold(model, ray_session, tmp_path):
    model = shutil.copytree(model, tmp_path / "model")
    detector = Detector("erasure", model, min_toxicity=0.2)
    results = write_results(detector, ["you idiot"], tmp_path / "results")
    (tmp_path / "gold.csv").write_text('text,spans\nyou idiot,"[4,5,6,7,8]"\n')
    command = ["sweep-thresholds", f"--predictions={results}", f"--gold={tmp_path}/gold.csv"]
    command += [f"--output={tmp_path}/sweep", "--relative-threshold=0.9", "--save"]
    command += ["--threshold=0,0.25", "--min-toxicity=0.2,1"]
    error = run_command(*command, status=2).stderr.splitlines()[-1]
    assert "nothing was saved, because the best --min-toxicity, 0.2, is the lowest" in error
    assert not (model / "toxspans.json").exists()

    (tmp_path / "sweep/trials/relative_threshold=0.9,min_toxicity=0.2.json").write_text("{")
    assert run_command(*command, status=2).stderr.splitlines()[-1] == error
    events = EventAccumulator(
        str(tmp_path / "sweep/tensorboard/relative_threshold=0.9,min_toxicity=0.2")
    )
    assert [event.step for event in events.Reload().Scalars("ray/tune/f1")] == [0, 250]


@pytest.mark.usefixtures("ray_session")
def test_best_threshold_is_saved_and_used(base_model, labelled_file, tmp_path):
    model = train_model("tagger", tmp_path / "model", base_model=base_model, train=labelled_file)
    results, output = tmp_path / "results", tmp_path / "sweep"
    detect_flags = [f"--input={labelled_file}", f"--output={results}", f"--model={model}"]
    detect_flags.append("--min-toxicity=0")  # Disables the comment filter.
    run_command("detect", *detect_flags)
    assert [row["toxicity"] for row in read_rows(results)] == [None] * 400
    source_flags = [f"--predictions={results}", f"--gold={labelled_file}"]
    command = ["sweep-thresholds", *source_flags, f"--output={output}"]
    process = run_command(*command, "--threshold=0,0.33,1", "--relative-threshold=0,0.1", "--save")
    assert [line for line in process.stderr.splitlines() if " trials after " not in line] == []
    table = read_sweep_table(output)
    assert len(table) == 6
    assert table[0]["threshold"] == Detector(model=model).settings["threshold"] == 0.33
    process = run_command("evaluate", *source_flags, "--threshold=0.33", "--json")
    assert json.loads(process.stdout)["f1"] == table[0]["f1"] > table[-1]["f1"]
    process = run_command("detect", *detect_flags, status=2)
    assert "other thresholds than those now saved" in process.stderr

    manifest = json.loads((results / "manifest.json").read_text())
    (results / "manifest.json").write_text(json.dumps(manifest | {"answers_any_threshold": False}))
    assert "--all-thresholds" in run_command(*command, status=2).stderr


@pytest.mark.usefixtures("ray_session")
def test_threshold_saved_for_ensemble_is_used(labelled_file, tmp_path):
    model = shutil.copytree(ROOT / "tests/fixtures/format-1/ensemble", tmp_path / "model")
    results = tmp_path / "results"
    run_command(
        "detect",
        f"--input={labelled_file}",
        f"--output={results}",
        f"--model={model}",
        "--workers=1",
    )
    manifest = json.loads((results / "manifest.json").read_text())
    # An ensemble's results in format 1 may have a null label.
    for label, threshold in ((manifest["settings"]["label"], 0.33), (None, 0.44)):
        manifest["settings"]["label"] = label
        (results / "manifest.json").write_text(json.dumps(manifest))
        flags = [
            f"--predictions={results}",
            f"--gold={labelled_file}",
            f"--output={tmp_path}/{label}",
        ]
        flags += [f"--threshold={threshold}", "--relative-threshold=0", "--save"]
        run_command("sweep-thresholds", *flags)
        assert Detector(model=model).settings["threshold"] == threshold
