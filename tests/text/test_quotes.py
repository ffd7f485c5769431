import pytest

from toxspans.text.quotes import find_quoted_ranges


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("> a\r\nb\n> c", ["> a", "> c"]),
        (">!spoiler!<\n>:(", []),
        ("[quote]a [quote]b[/quote]\n> c[/quote] d", ["[quote]a [quote]b[/quote]\n> c[/quote]"]),
        ("[/quote] a <blockquote>b", []),
    ],
)
def test_find_quoted_ranges(text, expected):
    assert [text[quote.start : quote.stop] for quote in find_quoted_ranges(text)] == expected
