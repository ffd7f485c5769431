import copy
import subprocess
import sys

import pandas as pd
import pytest

from tests.support.detection import get_span_texts
from toxspans import Detector, ToxspansError

COMMENTS = [
    "You are an idiot.",
    "What a nice day",
    "thanks for the article, you are a very kind person and a moron, so read it all",
    "this &quot;stupid&quot; plan 😂",
]


@pytest.fixture(scope="module", params=["lime", "erasure"])
def detector(request, model):
    return Detector(request.param, model)


@pytest.fixture
def scored_texts(detector, monkeypatch):
    """The texts that `detector` passes to its method."""
    recorded_texts, score = [], detector._method.score

    def record_texts(texts):
        recorded_texts.extend(texts)
        return score(texts)

    monkeypatch.setattr(detector._method, "score", record_texts)
    return recorded_texts


def test_only_comments_above_min_toxicity_get_words_and_spans(detector):
    detections = detector.detect(iter(COMMENTS))
    assert list(map(get_span_texts, detections)) == [["idiot"], [], ["moron"], ["stupid"]]
    assert [detection.words is None for detection in detections] == [False, True, False, False]
    assert detections[0].toxicity == detections[0].labels["toxic"] > 0.9
    assert set(detections[0].labels) == {"toxic", "threat"}


def test_results_are_independent_of_order_batch_and_thread_count(detector):
    expected = detector.detect(COMMENTS)
    assert detector.detect(COMMENTS[::-1])[::-1] == expected
    single_threaded = Detector(**detector.settings, threads=1)
    assert [single_threaded.detect(text)[0] for text in COMMENTS] == expected


def test_invalid_texts_get_errors_without_affecting_valid_texts(detector):
    detections = detector.detect([None, float("nan"), pd.NA, 7, "a" * 100_000, "idiot"])
    assert [detection.error for detection in detections[:3]] == ["the text is missing"] * 3
    assert "not int" in detections[3].error
    assert "100,000" in detections[4].error
    assert (detections[5].error, get_span_texts(detections[5])) == (None, ["idiot"])


def test_pandas_column_keeps_its_index_and_renders_as_escaped_html(detector):
    frame = pd.DataFrame({"body": ["<i>you</i> idiot", None]}, index=["a", "b"])
    detections = detector.detect(frame["body"])
    joined = frame.join(detections.to_pandas())
    assert joined.loc["a", "spans"][0]["text"] == "idiot"
    assert joined.loc["b", "error"] == "the text is missing"
    assert "&lt;i&gt;you&lt;/i&gt; <mark><b>idiot</b></mark>" in detections._repr_html_()
    with pytest.raises(ToxspansError, match="one column of them, not DataFrame"):
        detector.detect(frame)


def test_duplicate_texts_are_scored_once(detector, scored_texts):
    texts = [f"nice day {index % 300}" for index in range(1000)]
    assert [detection.text for detection in detector.detect(texts)] == texts
    assert scored_texts == texts[:300]


def test_cache_evicts_the_least_recently_used_text(detector, scored_texts, monkeypatch):
    monkeypatch.setattr("toxspans.detector._BATCH_SIZE", 1)
    monkeypatch.setattr("toxspans.detector._CACHE_SIZE", 12)  # Two texts without words.
    first, second, third = (f"nice day {index}" for index in range(3))
    detector.detect([first, second, first, third, first, second])
    assert scored_texts == [first, second, third, second]


def test_mutating_a_detection_does_not_affect_duplicates(detector):
    expected = copy.deepcopy(detector.detect("you idiot")[0])
    for detection in detector.stream(["you idiot"] * 300):  # More than one batch.
        assert detection == expected
        detection.labels.clear()
        detection.spans.clear()
        detection.words.clear()
        detection.flags.append("removed")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "shap"}, "one of lime, erasure"),
        ({"method": "svm"}, "from toxspans train-baseline"),
        ({"treshold": 0.1}, "no option --treshold"),
        ({"erase": "tokens"}, "tagger has no option --erase"),
        ({"min_toxicity": 50}, "from 0 to 1"),
        ({"threshold": float("nan")}, "from -1 to 1"),
        ({"raw": "no"}, "of type bool"),
        ({"threads": 0}, "at least 1, not 0"),
        ({"model": "/no/such/directory"}, "neither a directory nor"),
    ],
)
def test_invalid_option_is_named_in_the_error(options, message):
    with pytest.raises(ToxspansError, match=message):
        Detector(**options)


def test_inference_imports_neither_ray_nor_an_extra(model):
    Detector(model=model, device="cpu")
    program = f"""
import sys, toxspans
for method in ("lime", "erasure"):
    toxspans.Detector(method, {model!r}, device="cpu").detect("you idiot")
toxspans.Detector(device="cpu").detect("you idiot")
print(sorted({{"ray", "torch", "transformers", "scipy", "sklearn", "lime"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
