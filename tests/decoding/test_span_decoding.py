import itertools
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.strategies import edge_case_texts
from toxspans import Detection, Word
from toxspans.decoding.thresholds import Thresholds
from toxspans.spans import merge_words
from toxspans.text.normalization import NormalizedText


def decode_spans(text, scores, threshold=0.1, relative_threshold=0.0, raw=False):
    words = [
        Word(text.index(unit), text.index(unit) + len(unit), score)
        for unit, score in scores.items()
    ]
    detection = Thresholds(0, threshold, relative_threshold).apply(
        Detection(text=text, words=words), raw=raw
    )
    return [(span.text, span.score) for span in detection.spans]


def test_a_word_must_pass_both_thresholds():
    scores = {"aa": 0.8, "bb": 0.4, "cc": 0.3, "dd": 0.1}
    assert [text for text, _ in decode_spans("aa, bb, cc, dd", scores)] == ["aa", "bb", "cc"]
    assert [text for text, _ in decode_spans("aa, bb, cc, dd", scores, relative_threshold=0.5)] == [
        "aa",
        "bb",
    ]


@pytest.mark.parametrize(
    ("text", "unit", "expected"),
    [
        ("you f*cking fool", "cking", "f*cking"),
        ("oh f*** off", "f", "f***"),
        ("a **moron** wrote it", "**moron**", "moron"),
        ("I don't", "don", "don't"),
        ("a half-wit!", "wit!", "half-wit"),
        ("a &quot;moron&quot;", "&quot;moron&quot;", "moron"),
        ("an id\u200biot", "iot", "id\u200biot"),
        ("take this 🖕", "🖕", "🖕"),
    ],
)
def test_marked_units_expand_to_whole_words(text, unit, expected):
    assert decode_spans(text, {unit: 0.5}) == [(expected, 0.5)]


def test_adjacent_words_merge_only_across_spaces_and_not_when_raw():
    scores = {"big": 0.3, "idiot": 0.9}
    assert decode_spans("big  idiot", scores) == [("big  idiot", 0.9)]
    assert len(decode_spans("big\nidiot", scores)) == 2
    assert len(decode_spans("big http://a.b idiot", scores)) == 2
    assert len(decode_spans("big idiot", scores, raw=True)) == 2


@given(edge_case_texts, st.sampled_from([r"\w+", r"\S+"]))
def test_spans_are_sorted_disjoint_slices_of_the_original(text, unit):
    normalized = NormalizedText(text)
    units = [Word(*match.span(), 0.5) for match in re.finditer(unit, normalized.text)]
    words = merge_words(map(normalized.map_to_original, units))
    spans = Thresholds(0, 0, 0).apply(Detection(text=text, words=words), raw=False).spans
    for pieces in (words, spans):
        assert all(0 <= piece.start < piece.end <= len(text) for piece in pieces)
        assert all(left.end <= right.start for left, right in itertools.pairwise(pieces))
    assert all(span.text == text[span.start : span.end] == span.text.strip() for span in spans)


@pytest.mark.parametrize(
    ("text", "stored_word", "expected"),
    [
        ("thanks @village-idiot", "idiot", "idiot"),
        ("hi :poop: there", "poop", "poop"),
        ("hi <a:dumb_cat:12>", "dumb_cat", "dumb_cat"),
        ("go_away_fool", "go_away_fool", "go_away_fool"),
        ("a lo~~ser~~", "ser", "lo~~ser"),
    ],
)
def test_words_stored_under_earlier_normalization_keep_their_spans(text, stored_word, expected):
    assert decode_spans(text, {stored_word: 0.5}) == [(expected, 0.5)]
