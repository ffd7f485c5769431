import json
import shutil
from types import SimpleNamespace

import pytest

from tests.support import tiny_models
from tests.support.detection import detect_span_texts
from tests.support.jobs import run_command
from toxspans import Detector, ToxspansError
from toxspans.datasets.labelled import read_span_rows
from toxspans.datasets.semeval import read_predictions
from toxspans.evaluation.metrics import collect_offsets
from toxspans.storage.location import Location


def read_json(file):
    return json.loads(file.read_text())


def get_weight_mtimes(directory):
    return {file: file.stat().st_mtime_ns for file in directory.rglob("*.safetensors")}


def write_raters(file, rows):
    """Write two raters for each of `rows`. The second marks nothing if the text has "moron"."""
    records = []
    for text, offsets in rows:
        spans = [[min(offsets), max(offsets) + 1]] if offsets else []
        records.append({"text": text, "raters": [spans, [] if "moron" in text else spans]})
    file.write_text("\n".join(map(json.dumps, records)))


@pytest.fixture(scope="module")
def ensemble(ray_session, base_model, labelled_file, tmp_path_factory):
    """An ensemble that was trained with --no-stack, lost one fold, and was then resumed."""
    root = tmp_path_factory.mktemp("ensemble")
    dev, test, directory = root / "dev.jsonl", root / "test.jsonl", root / "model"
    tiny_models.write_labelled_file(test, 30, seed=9)
    tiny_models.write_labelled_file(dev, 40, seed=8)
    dev.write_text(test.read_text().splitlines(True)[0] + dev.read_text())
    with test.open("a") as file:
        file.write('{"text": "?", "spans": []}\n{"text": "&quot;idiot", "spans": [[6, 11]]}\n')
    data_flags = [f"--train={labelled_file}", f"--dev={dev}", f"--test={test}", "--folds=2"]
    flags = [*data_flags, f"--output={directory}", "--components=electra,bert-lstm"]
    flags += [f"--set=base-model={base_model} learning-rate=2e-3 batch-tokens=256"]
    run_command("train-ensemble", *flags, "--no-stack")
    first_report = read_json(directory / "components.json")
    shutil.rmtree(directory / "components" / "bert-lstm" / "fold-1")
    (directory / "components" / "bert-lstm" / "fold-1.parquet").unlink()
    first_mtimes = get_weight_mtimes(directory)
    run_command("train-ensemble", *flags)
    return SimpleNamespace(
        directory=directory,
        dev=dev,
        test=test,
        data_flags=data_flags,
        flags=flags,
        first_report=first_report,
        first_mtimes=first_mtimes,
    )


def test_resume_trains_only_missing_folds_and_the_stack(ensemble):
    report = read_json(ensemble.directory / "components.json")
    assert ensemble.first_mtimes.items() < get_weight_mtimes(ensemble.directory).items()
    assert report[0] == ensemble.first_report[0]
    assert [row["model"] for row in report] == ["electra", "bert-lstm", "stack"]
    assert min(row["test f1"] for row in report) > 0.9


def test_detector_reproduces_saved_predictions(ensemble):
    gold = read_span_rows(Location.parse(ensemble.test))
    detector = Detector(model=ensemble.directory, min_toxicity=0)
    predictions = ensemble.directory / "predictions"
    detections = detector.detect(row.text for row in gold)
    saved_offsets = read_predictions(Location.parse(predictions / "test" / "stack.txt"), gold)
    assert [collect_offsets(detection.spans) for detection in detections] == saved_offsets
    assert len((predictions / "dev" / "stack.txt").read_text().splitlines()) == 41
    assert detector.settings["method"] == "ensemble"
    assert Detector(**detector.settings).detect(gold[3].text) == [detections[3]]
    assert len(detector.detect("we like this plan " * 200)[0].words) == 800


def test_rerun_keeps_models_and_rejects_changed_options(ensemble):
    mtimes = get_weight_mtimes(ensemble.directory)
    run_command("train-ensemble", *ensemble.flags)
    process = run_command("train-ensemble", *ensemble.flags, "--min-f1=0.1", status=2)
    assert "another --min-f1" in process.stderr
    assert get_weight_mtimes(ensemble.directory) == mtimes


def test_stack_is_searched_on_saved_probabilities_of_unanimous_comments(
    ensemble, labelled_file, tmp_path
):
    components, output = ensemble.directory / "components", tmp_path / "stack"
    probabilities = shutil.copytree(
        components, tmp_path / "probabilities", ignore=shutil.ignore_patterns("fold-?")
    )
    train = read_span_rows(Location.parse(labelled_file))
    dev = read_span_rows(Location.parse(ensemble.dev))[1:]  # The first row is also in --test.
    write_raters(tmp_path / "raters.jsonl", train + dev)
    flags = [*ensemble.data_flags, f"--output={output}", f"--probabilities={probabilities}"]
    flags += ["--max-agreement=0.5", "--trials=5", "--set=stack.min-steps=20 stack.epochs=1"]
    flags += ["--workers=1"]
    run_command("train-ensemble", *flags, f"--unanimous-raters={tmp_path}/raters.jsonl")

    trials = list(map(read_json, (output / "search" / "trials").iterdir()))
    card = read_json(output / "toxspans.json")
    assert len({str(trial["settings"]) for trial in trials}) == 5
    assert card["dev"]["f1"] == pytest.approx(max(trial["figures"]["dev/f1"] for trial in trials))
    thresholds = {name: card["dev"][name] for name in ("threshold", "relative_threshold")}
    assert card["thresholds"]["toxic"]["ensemble"] == thresholds
    assert len(read_json(output / "config.json")["components"]) == 1
    for key, rows in (("training", train), ("dev", dev)):
        unanimous_count = sum(bool(row.offsets) and "moron" not in row.text for row in rows)
        assert card[key]["comments"] == unanimous_count
    assert len((output / "predictions" / "dev" / "stack.txt").read_text().splitlines()) == 41
    assert "another --unanimous-raters" in run_command("train-ensemble", *flags, status=2).stderr

    with pytest.raises(ToxspansError, match="trained from --probabilities"):
        Detector(model=output)
    shutil.copytree(components, output / "components")
    assert detect_span_texts(Detector(model=output), "you idiot") == ["idiot"]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--components=../up", "cannot be called"),
        ("--set=bert.epochs=1", "not among"),
        ("--set=epoch=1", "SETTING is one of"),
        ("--set=epochs=1,2", "takes one value for epochs"),
        ("--set=context=3", "albert: --context needs --architecture siamese or bert-lstm"),
        ("--folds=400", "needs at least 400 training comments with spans"),
        ("--probabilities=missing", "has no NAME/fold-N.parquet"),
        ("--unanimous-raters={labelled}", "expected a raters column"),
        ("--unanimous-raters={raters}", "selects no train comment"),
    ],
)
def test_invalid_request_creates_no_output(labelled_file, tmp_path, flag, message):
    write_raters(raters := tmp_path / "raters.jsonl", [("an unrelated comment", [0])])
    flags = [f"--train={labelled_file}", f"--output={tmp_path}/out"]
    flags += [flag.format(labelled=labelled_file, raters=raters)]
    assert message in run_command("train-ensemble", *flags, status=2).stderr
    assert not (tmp_path / "out").exists()
