import json

import pytest

from tests.support.detection import detect_span_texts
from tests.support.jobs import read_rows, run_command
from toxspans import Detector, ToxspansError


def train_baseline(train, output, *flags, status=0):
    flags = f"--train={train}", f"--output={output}", *flags
    return run_command("train-baseline", *flags, status=status)


def write_span_file(file, rows):
    records = [{"text": text, "spans": list(offsets)} for text, offsets in rows]
    file.write_text("\n".join(map(json.dumps, records)))
    return file


@pytest.mark.parametrize("method", ["lexicon", "svm", "spacy"])
def test_baseline_learns_and_sets_its_method(method, labelled_file, tmp_path):
    assert train_baseline(labelled_file, tmp_path, f"--method={method}").stderr == ""
    assert json.loads((tmp_path / "toxspans.json").read_text())["dev"]["f1"] > 0.9
    assert {file.suffix for file in tmp_path.glob("[!.]*")} == {".json", ".safetensors"}
    detector = Detector(model=tmp_path)
    assert detector.settings["method"] == method
    assert detect_span_texts(detector, "we like <b>this</b> plan  you Idiot and all") == ["Idiot"]
    texts = ["", " \n", "you moron", "😂 the stupid bus " * 500]
    reloaded = Detector(**detector.settings)
    assert detector.detect(texts) == [reloaded.detect(text)[0] for text in texts]
    with pytest.raises(ToxspansError, match=f"use --method {method}"):
        Detector("erasure", tmp_path)


def test_lexicon_scores_and_stop_word_filter(tmp_path):
    toxic_rows = [("the fool", range(8)), ("the fool", range(4, 8)), ("a cat", range(2, 5))]
    train = write_span_file(tmp_path / "train.jsonl", [*toxic_rows, *[("the cat", [])] * 3])
    (tmp_path / "dev.csv").write_text('text,spans\nfool cat,"[[0, 4]]"\n')
    model, dev_flag = tmp_path / "model", f"--dev={tmp_path}/dev.csv"
    train_baseline(train, model, dev_flag)
    (detection,) = Detector(model=model).detect("The, cat, fool, dog")
    assert [word.score for word in detection.words] == pytest.approx([1 / 6, 1 / 5, 2 / 3, 0])
    assert [span.text for span in detection.spans] == ["fool"]

    process = train_baseline(train, model, dev_flag, "--drop-stop-words", status=2)
    assert "another --drop-stop-words" in process.stderr
    train_baseline(train, model, dev_flag, "--drop-stop-words", "--overwrite")
    detector = Detector(model=model, threshold=0)
    assert detect_span_texts(detector, "The, cat, fool, dog") == ["cat", "fool"]


def test_option_of_another_method_is_rejected(labelled_file, tmp_path):
    process = train_baseline(labelled_file, tmp_path, "--svm-c=2", status=2)
    assert "--svm-c needs --method svm" in process.stderr


def test_baseline_runs_in_detection_job_and_is_analysed(ray_session, labelled_file, tmp_path):
    model, results, output = tmp_path / "model", tmp_path / "list", tmp_path / "analysis"
    train_baseline(labelled_file, model)
    rows = [("you idiot", range(4, 9)), ("the bus is stupid", range(17)), ("nice", [])]
    gold = write_span_file(tmp_path / "gold.jsonl", rows)
    flags = f"--input={gold}", f"--output={results}", "--method=lexicon", f"--model={model}"
    run_command("detect", *flags)
    assert [len(row["spans"]) for row in read_rows(results)] == [1, 1, 0]

    (empty := tmp_path / "<b>none").write_text("0\t[]\n1\t[]\n2\t[]\n")
    run_command("analyse", "--predictions", results, empty, f"--gold={gold}", f"--output={output}")
    tables, partial_f1 = json.loads((output / "analysis.json").read_text()), 12 / 23
    lexicon_row, empty_row = tables["Scores"]
    assert (lexicon_row["f1"], lexicon_row["precision"]) == pytest.approx(((2 + partial_f1) / 3, 1))
    assert (empty_row["f1"], empty_row["recall"]) == pytest.approx((1 / 3, 1 / 3))
    assert tables["Agreement"][0] == {"": "list", "list": 1, "<b>none": pytest.approx(1 / 3)}
    f1_by_length = {row["toxic words"]: row["list"] for row in tables["By length"]}
    assert f1_by_length == pytest.approx({"0": 1, "1": 1, "4-5": partial_f1})
    assert [row["comments"] for row in tables["By stop words"]] == [2, 1]
    assert [row["recall"] for row in tables["Word by word"][:2]] == [2 / 5, 1]
    assert [row["total"] for row in tables["Gold words"]] == [5, 2, 2, 1]
    assert "<b>" not in (output / "analysis.md").read_text()
    assert len(list(output.glob("*.png"))) == 3
