import itertools
import sys
import time
import unicodedata

import pytest
import regex
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from tests.support.strategies import edge_case_texts
from toxspans import Word
from toxspans.spans import WORD
from toxspans.text.characters import _UNSPACED, find_spacing_edits
from toxspans.text.normalization import _RULES, MAX_GROWTH_FACTOR, NormalizedText
from toxspans.text.offsets import EditedText

SYNTAX_FRAGMENTS = [
    *'aAiI1 \n\\*_~|`^<>[]()&@/:.,!-="#\xa7\x03\x1b\xe2\u20ac\u0336\u200d\u202e\u026a\ufdfa\u2100',
    *["id", "iot", "you", "a ", "<b>", "<a x=", "<!--", "[b]", "[url=", "](", "http://", "www."],
    *["&amp;", "&c", "\\n", "\\u", ".com/", "\U0001f1ee", "\u2026", "😂", "\xc3\xa9", "<@1|"],
]
syntax_texts = st.lists(st.sampled_from(SYNTAX_FRAGMENTS), max_size=20).map("".join)


def normalize_spaces(text):
    return " ".join(NormalizedText(text).text.split())


def shift_letters(word, first_code_point, separator=""):
    return separator.join(chr(first_code_point + ord(letter) - ord("a")) for letter in word)


@pytest.mark.parametrize(
    ("original", "expected"),
    [
        ("You&#39;re <b>so</b> wrong", "You're so wrong"),
        ("it&amp;#39;s", "it's"),
        ('see <a href="http://x.org/idiot">this</a>', "see this"),
        ("<p>one</p><p>two<br>three</p>", "one two three"),
        ("<b>you</b><i>fool</i>", "you fool"),
        ("[quote=ann]no[/quote][img]http://x.org/a.png[/img]", "no"),
        ("@dumbass42 see www.idiots.com and u/moron_1", "see and"),
        ("hi @big-fool @a.fool@example.org @<span>fool</span>", "hi"),
        ("hi <@123> <@U12|fool> <#C1|fools> <!here>", "hi"),
        ("hi <:fool:12> :fool::clown_face: [emote:1:fool] FailFish", "hi"),
        ("hi ![img](emote|t5_2|fool)", "hi"),
        ("see example.com/a-fool", "see"),
        ("https://x.org/a_(b),_c?d=1&cid=2#e fool", "fool"),
        ("https://x.org/a,fool", ",fool"),
        ("https://x.org/a.Fool", ".Fool"),
        ("https://x.org/a\u2014fool", "\u2014fool"),
        ("https://x.org/a\\nFool", "Fool"),
        ("(https://x.org/a)fool", "( )fool"),
        ('[read it](https://x.org/a_(b) "title")fool', "read it fool"),
        ("a <https://x.org|fool>", "a fool"),
        ("a [URL='https://x.org']fool[/URL]", "a fool"),
        ("one\\r\\ntwo\\tthree \\ud83d\\ude02 caf\\xc3\\xa9", "one two three 😂 café"),
        ("a “fool”".encode().decode("latin-1"), "a “fool”"),
        ("a “fool”".encode().decode("cp1252", "ignore"), "a “fool”"),
        ("go—fool".encode().decode("cp1251"), "go— fool"),
        ("café".encode().decode("cp1252").encode().decode("cp1252"), "café"),
        ("you\u200bare\u200ban\u200bidiot", "you are an idiot"),
        ("what a j e r k", "what a jerk"),
        ("f u c k y o u", "fuck you"),
        ("loser😂wrong...no,way", "loser 😂 wrong... no, way"),
    ],
)
def test_markup_and_typography_are_normalized(original, expected):
    assert normalize_spaces(original) == expected
    assert NormalizedText(original, raw=True).text == original


@pytest.mark.parametrize(
    "obfuscated",
    [
        *(f"cre{mark}tin{mark}" for mark in ("*", "**", "__", "~~", "||", "`")),
        *(separator.join("cretin") for separator in (" ", ".", "-", "_", "*", ". ", " - ", "\n")),
        *(shift_letters("cretin", start) for start in (0xFF41, 0x249C, 0x24D0, 0x1D41A, 0x1F150)),
        shift_letters("cretin", 0x1F170),
        *(shift_letters("cretin", 0x1F1E6, separator) for separator in ("", " ", "\u200b")),
        "".join(unicodedata.lookup(f"LATIN LETTER SMALL CAPITAL {name}") for name in "CRETIN"),
        *(marks.join("cretin") + marks for marks in ("\u0336", "\u20dd", "\u0301\u0316\u0352")),
        "cre>!tin!<",
        "cre_tin",
        "cre<em>tin</em>",
        "cre<!-- x -->tin",
        "cre[color=red]tin[/color]",
        "cre[tin](https://x.org)",
        "cre&shy;tin",
        "cre\\u0074in",
        "cre\x0304,01tin\x0f",
        "cre\x1b[1;31mtin\x1b[0m",
        "\xa74cre\xa7ltin",
        "&acretin",
        "&cc&6r&ee&at&bi&dn",
        "\u202eniterc\u202c",
        "\u0441r\u0435tin",
    ],
)
def test_obfuscated_word_is_restored_as_one_word(obfuscated):
    text = f"some {obfuscated} here"
    normalized = NormalizedText(text)
    assert normalized.text == "some cretin here"
    word = normalized.map_to_original(Word(5, 11, 1))
    assert 5 <= word.start < word.end <= 5 + len(obfuscated)


def test_no_default_ignorable_or_bidi_character_divides_a_word():
    all_characters = "".join(map(chr, range(sys.maxunicode + 1)))
    for character in regex.findall(r"[\p{DI}\p{Bidi_Control}]", all_characters):
        assert NormalizedText(f"a cre{character}tin").text == "a cretin", ascii(character)


@pytest.mark.parametrize(
    "text",
    [
        "<you idiot> <a moron> [idiot]",
        "what an @ss, sh!t, f**k, a**hole, pi**ed, f*ck*ng",
        "call get_user_name() in __init__ with time_out",
        "2*3*4 = a*b*c, x**2 + y**2, a||b, m*a*x, x^2",
        ":) :-P :D xD ^_^ >_< <3 o_O ¯\\_(ツ)_/¯ ( \u0361° \u035c\u0296 \u0361°)",
        "R&D, Q&A, AT&T, B&B, rock&roll, black&blue, \xa71983",
        "the U.S.A. at 10:30:15, options a b c d e, am I a fan",
        'he said "[i]t works" in C:\\temp\\tmp or .\\new\\table',
        "Tôi không biết, cô ấy ở đâu",
        unicodedata.normalize("NFD", "Tiếng Việt rất đẹp"),
        "यह क्\u200dया है, हिंदी में लिखें",
        "السَّلَامُ عَلَيْكُمْ",
        "می\u200cخواهم",  # noqa: RUF001
        "Это просто текст, «ÉTÉ» à côté, NÃO",
        "👨\u200d👩\u200d👧 ❤\ufe0f 👍🏽 1\ufe0f\u20e3 🇺🇸 🇬🇧🇫🇷 🅰\ufe0f",
    ],
)
def test_harmless_text_is_unchanged(text):
    assert normalize_spaces(text) == text


def test_underscores_separate_words_unless_they_mask_letters():
    assert WORD.findall("go_away_now _so_ f_ck __") == ["go", "away", "now", "so", "f_ck"]


@given(edge_case_texts, edge_case_texts)
def test_word_offsets_round_trip_in_any_context(before, after):
    text = f"{before} > zebra < {after}"
    normalized = NormalizedText(text)
    start = normalized.text.index("zebra")
    word = normalized.map_to_original(Word(start, start + 5, 1))
    assert text[word.start : word.end] == "zebra"
    assert normalized.map_from_original(word) == Word(start, start + 5, 1)


@seed(0)
@settings(max_examples=1000)
@given(syntax_texts | edge_case_texts)
def test_offsets_are_monotonic_and_growth_is_bounded(text):
    normalized = NormalizedText(text)
    assert len(normalized.text) <= MAX_GROWTH_FACTOR * len(text)
    words = [normalized.map_to_original(Word(i, i + 1, 0)) for i in range(len(normalized.text))]
    assert all(0 <= word.start < word.end <= len(text) for word in words)
    for left, right in itertools.pairwise(words):
        assert left.start <= right.start and left.end <= right.end


def test_growth_is_bounded_for_every_compatibility_character():
    for character in map(chr, range(sys.maxunicode + 1)):
        if not unicodedata.is_normalized("NFKC", character):
            assert len(NormalizedText(character * 4).text) <= MAX_GROWTH_FACTOR * 4


@seed(0)
@settings(max_examples=1000)
@given(syntax_texts)
def test_triggers_skip_no_rule_that_matches(text):
    expected = EditedText(text)
    for rule, _ in _RULES:
        expected.apply_edits(rule(expected.text))
    assert NormalizedText(text).text == expected.text


@given(st.text(st.sampled_from("aB1 \n.!?-;,:/\u00ad\u2026\u2014\ufb01\u00e9😂\ufe0f")))
def test_spacing_prefilter_finds_every_match(text):
    ranges = [(edit.start, edit.end) for edit in find_spacing_edits(text)]
    assert ranges == [match.span() for match in _UNSPACED.finditer(text)]


@pytest.mark.parametrize(
    "unit",
    ["a ", "a\u200b", "<a x=", "<!--", "[a](/", "[url=", "a*", "&c", "@a.", "a.", ":a", "\u202e "],
)
def test_adversarial_text_takes_linear_time(unit):
    start_time = time.process_time()
    NormalizedText(unit * (99_000 // len(unit)) + "/ é")
    assert time.process_time() - start_time < 5  # Quadratic time would be minutes.
