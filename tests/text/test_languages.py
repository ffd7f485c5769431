import pytest

from toxspans import ToxspansError
from toxspans.text import languages
from toxspans.text.languages import detect_dataset_languages, is_foreign, parse_languages

GERMAN = "Ich habe den ganzen Artikel gelesen und bin anderer Meinung"
ENGLISH = "I have read all of the article and I disagree with it"


@pytest.mark.parametrize(
    ("value", "expected"),
    [("en", ["en"]), ("EN, vi", ["en", "vi"]), ("any", []), ("jw ceb", ["jw", "ceb"])],
)
def test_parse_languages_accepts_codes(value, expected):
    assert parse_languages(value) == expected


@pytest.mark.parametrize("value", ["", "German", "eng", "any,en", "zxx"])
def test_parse_languages_rejects_unknown_codes(value):
    with pytest.raises(ToxspansError, match=f"takes codes such as .* not {value!r}"):
        parse_languages(value)


def test_every_label_of_the_identifier_is_a_valid_code():
    labels = [label for label in languages._load_identifier().labels if label != "zxx"]
    assert parse_languages(",".join(labels)) == labels


@pytest.mark.parametrize(
    ("text", "covered", "expected"),
    [
        (GERMAN, ["en"], True),
        (GERMAN, ["en", "de"], False),
        (ENGLISH, ["vi"], True),
        ("אני לא מסכים עם המאמר הזה", ["iw"], False),
        (GERMAN, ["ceb"], True),
        ("", ["en"], False),
    ],
)
def test_is_foreign_depends_on_covered_languages(text, covered, expected):
    assert is_foreign(text, covered) is expected


def test_dataset_languages_exclude_rare_languages_and_texts_without_letters():
    texts = [GERMAN] * 30 + [ENGLISH] * 9 + ["ты дурак"] + ["", "?!"] * 5
    assert detect_dataset_languages(texts) == ["de", "en"]
    assert detect_dataset_languages([]) == []
