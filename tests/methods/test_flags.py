"""The flags of a detection, and quoted replies."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toxspans import Detector, ToxspansError
from toxspans.methods.coverage import Coverage
from toxspans.text.languages import detect_dataset_languages
from toxspans.text.normalization import NormalizedText
from toxspans.text.quotes import find_quoted_ranges

GERMAN_TEXT = "Ich habe den ganzen Artikel gelesen und bin anderer Meinung"


@pytest.fixture(scope="module")
def detector(model):
    return Detector("erasure", model)


@pytest.mark.parametrize(
    ("text", "expected_flags"),
    [
        ("lol stfu noob", []),
        ("nice café 😂😂", []),
        ("?!?", []),
        (" [Removed] ", ["removed"]),
        ("Du bist ein Arschloch und ich hasse dich", ["language"]),
        ("ты дурак", ["language"]),
        ("🖕", ["unreadable"]),
        ("you fr\u0456end", ["unreadable"]),
        ("you \ua4f2\ua4d3\ua4f2\ua4f3\ua4d4", ["unreadable"]),
        ("you \ufffd\ufffd\ufffd", ["unreadable"]),
    ],
)
def test_text_that_the_model_cannot_score_is_flagged(detector, text, expected_flags):
    (detection,) = detector.detect(text)
    assert [flag for flag in detection.flags if flag != "no-span"] == expected_flags


def test_dataset_languages_exclude_rare_languages():
    texts = [GERMAN_TEXT] * 30 + ["I have read all of the article"] * 9 + ["ты дурак"]
    assert detect_dataset_languages(texts) == ["de", "en"]


def test_languages_option_overrides_the_languages_of_the_model(model):
    for languages in ("en,de", "any"):
        assert Detector(model=model, languages=languages).detect(GERMAN_TEXT)[0].flags == []
    with pytest.raises(ToxspansError, match="takes codes such as"):
        Detector(model=model, languages="German")


@given(st.text(st.characters(exclude_categories=())))
def test_any_text_gets_at_most_one_coverage_flag(text):
    assert len(Coverage().compute_flags(text, NormalizedText(text).text)) <= 1


def test_markdown_and_bbcode_quotes_are_found():
    text = "a > b\n&gt; c\r\n>!d!<\n[quote=x]e [quote]f[/quote]\n> g[/quote] h <blockquote>i"
    quotes = [text[quote.start : quote.stop] for quote in find_quoted_ranges(text)]
    assert quotes == ["&gt; c", "[quote=x]e [quote]f[/quote]\n> g[/quote]"]
