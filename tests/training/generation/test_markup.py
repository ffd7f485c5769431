import pytest
from hypothesis import given
from hypothesis import strategies as st

from toxspans.datasets.labelled import SpanRow
from toxspans.training.generation.markup import NoveltyFilter, insert_markup, parse_markup


@given(st.lists(st.tuples(st.text("ab é.[]\n", min_size=1), st.booleans()), min_size=1))
def test_markup_round_trips_text_and_spans(pieces):
    text = "".join(piece for piece, _ in pieces)
    toxic_mask = [is_toxic for piece, is_toxic in pieces for _ in piece]
    row = SpanRow(text, frozenset(i for i, is_toxic in enumerate(toxic_mask) if is_toxic))
    if (markup := insert_markup(row)) is None:
        assert set(text) & set("[]") or not set(text) & set("abé")
    else:
        parsed = parse_markup(markup)
        assert parsed.text == text
        assert all(text[i].isspace() for i in parsed.offsets ^ row.offsets)


@pytest.mark.parametrize(
    "text", ["a [[b", "a b]]", "[[a [[b]] c]]", "a [[ ]]", "...", "a [[b]", ""]
)
def test_malformed_markup_is_rejected(text):
    assert parse_markup(text) is None


def test_novelty_filter_rejects_near_duplicates():
    novelty_filter = NoveltyFilter(["You are the worst mayor that this town has had", "Idiot."])
    texts = ["idiot!", "you are the worst mayor that this town has seen", "a new one", "A new one"]
    assert [novelty_filter.admit(text) for text in texts] == [False, False, True, False]
