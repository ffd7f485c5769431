import pytest

from tests.support import tiny_models
from tests.support.results import write_results
from toxspans import Detector, ToxspansError
from toxspans.training.distil.dataset import read_corrections, read_examples
from toxspans.training.settings import DistilDataSettings


def read_unaugmented(**options):
    return read_examples(DistilDataSettings(disguised=0, paired=0, **options), seed=0)


def test_teachers_are_averaged_and_files_take_precedence(
    joint_model, model, labelled_file, write_rows, tmp_path
):
    texts = ["you big idiot", "a big moron", "so big stupid", "[removed]"]
    tagger = Detector(model=joint_model)
    first = write_results(tagger, texts, tmp_path / "a")
    second = write_results(Detector("erasure", model), texts[:1] * 2, tmp_path / "b")
    raters = [[[0, 1], [6, 11]], [], [[6, 11]]]
    (averaged, rated, harmless), _ = read_unaugmented(
        teacher=f"{first},{second}",
        train=write_rows([{"text": texts[1], "raters": raters}]),
        comments=write_rows([{"text": texts[2], "toxic": 0}]),
        dev=labelled_file,
    )
    tagger_score = tagger.detect(texts[0])[0].words[-1].score
    assert averaged.compute_character_labels()[-1, 0] == pytest.approx((tagger_score + 1) / 2)
    assert rated.compute_character_labels()[[0, 2, 6], 0].tolist() == [0.5, 0, 1]
    assert (harmless.toxicity, harmless.spans) == (0, ())


@pytest.mark.parametrize(
    ("raters", "message"),
    [
        ([[[0, 99]]], "row 0: offset 98 is past the end"),
        ([{"start": 0, "end": 2}], "a list of raters"),
        ([[7]], "a span's start and end"),
        ([[]], "has a span"),
    ],
)
def test_invalid_raters_are_rejected(write_rows, raters, message):
    with pytest.raises(ToxspansError, match=message):
        read_unaugmented(train=write_rows([{"text": "you idiot", "raters": raters}]))


@pytest.mark.parametrize(("row_count", "dev_count"), [(900, 0), (1100, 110)])
def test_corrections_are_held_out_only_for_a_large_enough_dev_set(tmp_path, row_count, dev_count):
    file = tiny_models.write_labelled_file(tmp_path / "train.jsonl", row_count)
    train, dev = read_corrections(DistilDataSettings(train=file))
    assert (len(train), len(dev)) == (row_count - dev_count, dev_count)


def test_corrections_may_all_be_false_positives(write_rows):
    file = write_rows([{"text": "a trash mob", "spans": []}])
    ((example,), _) = read_corrections(DistilDataSettings(train=file))
    assert (example.toxicity, example.spans) == (0, ())
    with pytest.raises(ToxspansError, match="no training comment is left"):
        read_corrections(DistilDataSettings(train=file, dev=file))
