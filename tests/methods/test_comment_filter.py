import json
import shutil

import pytest

from tests.support.detection import detect_span_texts
from tests.support.jobs import ROOT
from toxspans import Detector

LEXICON = ROOT / "tests/fixtures/format-1/lexicon"
HARMLESS = "Dostoevsky wrote The Idiot in 1869, and the library has a fine translation."
FOREIGN = "Il romanzo si intitola idiot e racconta la storia di un principe molto gentile."


@pytest.fixture(scope="module")
def detector():
    return Detector(model=LEXICON, threshold=-1)


def test_clean_comment_is_not_given_to_a_method_without_comment_scores(detector):
    clean, toxic = detector.detect(["Thanks for the clear report.", "You are an idiot."])
    assert (clean.spans, clean.words) == ([], None)
    assert clean.toxicity < detector.settings["min_toxicity"] < toxic.toxicity
    assert toxic.spans


def test_min_toxicity_of_zero_turns_the_filter_off():
    detector = Detector(model=LEXICON, min_toxicity=0)
    assert detector.detect(HARMLESS)[0].toxicity is None
    assert detect_span_texts(detector, HARMLESS) == ["Idiot"]


def test_other_languages_are_not_filtered(detector, tmp_path):
    (detection,) = detector.detect(FOREIGN)
    assert detection.toxicity is None
    assert detection.spans

    card_file = shutil.copytree(LEXICON, tmp_path / "model") / "toxspans.json"
    card_file.write_text(json.dumps(json.loads(card_file.read_text()) | {"languages": ["it"]}))
    assert Detector(model=tmp_path / "model").settings["min_toxicity"] == 0
