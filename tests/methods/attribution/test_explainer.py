import functools
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

from tests.support.detection import detect_span_texts, get_blas_limits, get_span_texts
from tests.support.strategies import edge_case_texts
from toxspans import Detector

TOXIC_TEXTS = [f"this is a very good plan for all of them you idiot {index}" for index in range(6)]
get_detector = functools.cache(Detector)


@pytest.fixture(scope="module", params=["lime", "erasure"])
def detector(request, model):
    return Detector(request.param, model, threads=2)


def test_peeling_marks_insults_that_saturate_the_classifier(model, detector):
    assert detect_span_texts(detector, "you stupid idiot moron") == ["stupid idiot moron"]
    without_peeling = Detector("erasure", model, peel=False, threshold=0.1)
    assert detect_span_texts(without_peeling, "you stupid idiot moron") == []


def test_long_comment_is_fully_explained_at_linear_cost(detector, monkeypatch):
    engine, row_lengths = detector._method.classifier._engine, []
    compute_logits = engine.compute_logits

    def record_row_lengths(batch, shape):
        row_lengths.extend(map(len, batch))
        return compute_logits(batch, shape)

    monkeypatch.setattr(engine, "compute_logits", record_row_lengths)
    token_counts = []
    for repeat_count in (5, 50):
        row_lengths.clear()
        text = ("What a nice day. " * 20 + "You idiot. ") * repeat_count
        assert detect_span_texts(detector, text) == ["idiot"] * repeat_count
        token_counts.append(sum(row_lengths))
    assert token_counts[1] < 15 * token_counts[0]


def test_characters_that_the_tokenizer_drops_count_towards_window_size(detector):
    (detection,) = detector.detect("\x01 " * 49_000 + "idiot")
    assert get_span_texts(detection) == ["idiot"]
    assert len(detection.words) < 1000


@settings(max_examples=50)
@given(text=edge_case_texts, raw=st.booleans(), erase=st.sampled_from([None, "words", "tokens"]))
def test_offsets_are_valid_for_any_text(model, text, raw, erase):
    method = "erasure" if erase else "lime"
    detector = get_detector(method, model, raw=raw, min_toxicity=0, erase=erase)
    (detection,) = detector.detect(text + " idiot")
    offsets = [offset for word in detection.words for offset in (word.start, word.end)]
    assert offsets == sorted(offsets)
    assert offsets[-1] == len(detection.text)
    assert all(span.text == detection.text[span.start : span.end] for span in detection.spans)
    if "idiot" not in text:
        assert detection.spans[-1].text.endswith("idiot")


def test_interleaved_streams_leave_the_blas_limit_unchanged(detector):
    expected = detector.detect(TOXIC_TEXTS)
    with threadpool_limits(2, "blas"):
        streams = [detector.stream(TOXIC_TEXTS), detector.stream(TOXIC_TEXTS)]
        for expected_detection in expected:
            for stream in streams:
                assert next(stream) == expected_detection
                assert get_blas_limits() == {2}
        assert [list(stream) for stream in streams] == [[], []]
        assert get_blas_limits() == {2}


def test_concurrent_callers_get_identical_scores_and_restore_the_blas_limit(detector):
    expected = detector.detect(TOXIC_TEXTS)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as pool:
        assert list(pool.map(detector.detect, [TOXIC_TEXTS] * 3)) == [expected] * 3
        assert get_blas_limits() == {2}
