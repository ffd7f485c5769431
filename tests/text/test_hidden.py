import pytest

from toxspans import Detector
from toxspans.text.hidden import extract_hidden_words
from toxspans.text.normalization import NormalizedText


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@YouAreStupid", "you are stupid"),
        ("@youareanidiot", "you are an idiot"),
        ("@xx1d10txx @m0r0n", "idiot moron"),
        ("@id\u200biot", "idiot"),
        ("https://www.example.com/you%20big-fool.html", "example you big fool"),
        ('<img alt="you &quot;fool&quot;">', "you fool"),
        ("[url=you fool]hi[/url]", "you fool"),
        ("<:big_fool:123> :you_fool:", "big fool you fool"),
        ("https://t.co/x8Kq2ZpL0w @qzxvk", ""),
        ("no markup", ""),
    ],
)
def test_removed_text_is_split_into_words(text, expected):
    assert extract_hidden_words(NormalizedText(text).hidden_texts, english_only=True) == expected


def test_unknown_words_are_kept_for_other_languages():
    assert "dummkopf" in extract_hidden_words(["@dummkopf"], english_only=False)


@pytest.mark.parametrize(
    ("reference", "expected_flags"),
    [
        ("@you_stupid_idiot", ["hidden"]),
        ("https://example.com/you-are-a-fucking-moron", ["hidden"]),
        ('<a title="you stupid idiot">here</a>', ["hidden"]),
        ("@maria_garcia https://example.com/news/city-budget", []),
    ],
)
def test_abuse_in_removed_text_is_flagged_and_not_marked(reference, expected_flags):
    (detection,) = Detector().detect(f"Thanks for the article {reference}")
    assert (detection.flags, detection.spans) == (expected_flags, [])
