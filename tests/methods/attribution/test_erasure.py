import pytest

from toxspans import Detector


@pytest.mark.parametrize(
    ("erase", "expected_words"),
    [("words", ["you", "xy,", "idiot!"]), ("tokens", ["you", "x", "y", ",", "idiot", "!"])],
)
def test_score_is_the_probability_lost_by_deletion(model, erase, expected_words):
    text = "you xy, idiot!"
    detector = Detector("erasure", model, raw=True, erase=erase)
    (detection,) = detector.detect(text)
    assert [text[word.start : word.end] for word in detection.words] == expected_words
    variants = detector.detect(text[: word.start] + text[word.end :] for word in detection.words)
    expected_scores = [detection.toxicity - variant.toxicity for variant in variants]
    assert [word.score for word in detection.words] == pytest.approx(expected_scores, abs=1e-3)
