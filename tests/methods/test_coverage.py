import pytest

from toxspans.methods.coverage import Coverage


def compute_flags(text, languages=("en",)):
    return Coverage(languages).compute_flags(text, text)


@pytest.mark.parametrize(
    "text", ["hijo de puta", "du Hurensohn", "vaffanculo", "ta gueule connard", "ты дурак", "傻逼"]
)
def test_short_foreign_insults_are_flagged(text):
    assert compute_flags(text) == ["language"]
    assert compute_flags(text, languages=()) == []


@pytest.mark.parametrize("text", ["gg wp", "skibidi toilet lol", "no hoe", "nice café", "12"])
def test_informal_english_is_not_flagged(text):
    assert compute_flags(text) == []


@pytest.mark.parametrize(
    "text", ["You are an idiot", "lol stfu noob", "sooooo niiiice", "HAHAHAHA", "you dumbass"]
)
def test_english_words_do_not_run_the_identifier(monkeypatch, text):
    monkeypatch.delattr("toxspans.methods.coverage.is_foreign")
    assert compute_flags(text) == []


def test_english_is_flagged_when_it_is_not_covered():
    assert compute_flags("You have not read the article", languages=["vi"]) == ["language"]
