"""Language identification with py3langid, a naive Bayes model over byte n-grams."""

import functools
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from toxspans.errors import ToxspansError

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

ANY_LANGUAGE = "any"
# The identifier's labels, and other codes that model cards may hold. They are listed here so that
# validating an option does not load the identifier.
_LANGUAGE_CODES = """
    aa ab ace af ak am an ar ary arz as ay az ba bcl be bg bh bi bn bo br bs ca ceb chr co crh crs
    cs cy da de dv dz ee el en eo es et eu ext fa fi fj fo fr fuv fy ga gaa gcf gcr gd gl gn gom
    grc gu gug guw gv ha haw hbo he hi hmn hr ht hu hy ia id ie ig ik is it iu iw ja jv jw ka kab
    kha kik kk kl km kn ko kri ks ku ky la lb lg lif lij ln lo loz lt ltg lua luo lv mfe mg mi mk
    ml mn mr ms mt my na ne new nl nn no nr nso ny oc om or os pa pam pcm pl ps pt qu raj rm rn ro
    ru rw sa sco sd sdh se sg si sk sl sm sn so sq sr ss st su sv sw syr ta te tg th ti tk tl tlh
    tn to tr ts tt tum tw ug uk ur uz uzs ve vec vi vo wa war wo wuu xh xxx yi yo yue za zh zu zzb
    zze zzh zzp
"""
# Variants that short texts do not distinguish, and obsolete codes.
_ALIASES = {
    **dict.fromkeys(("pcm", "sco"), "en"),
    **dict.fromkeys(("ary", "arz"), "ar"),
    **dict.fromkeys(("wuu", "yue"), "zh"),
    **dict.fromkeys(("hbo", "iw"), "he"),
    **{"gug": "gn", "jw": "jv", "nn": "no", "uzs": "uz"},
}
_NO_LANGUAGE = "zxx"
"""The identifier's label for content that is not language, such as random keystrokes."""
# Thresholds on the ratio of the most probable language's probability to a covered language's.
_MIN_FOREIGN_ODDS = 4
_MIN_SHORT_TEXT_ODDS = 12
_MAX_SHORT_TEXT_LETTERS = 6
_MIN_DATASET_SHARE = 0.05
_MAX_SAMPLE_SIZE = 2000


@functools.cache
def _load_identifier() -> LanguageIdentifier:
    """Load the identifier on first use, because that takes half a second and 100 MB."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _resolve_alias(code: str) -> str:
    return _ALIASES.get(code, code)


def parse_languages(languages: str) -> list[str]:
    """Return the codes in the value of `--languages`, or an empty list for "any".

    Raises:
        ToxspansError: The value is empty or has an unknown code.
    """
    codes = languages.replace(",", " ").lower().split()
    if codes == [ANY_LANGUAGE]:
        return []
    if not codes or not set(codes) <= set(_LANGUAGE_CODES.split()):
        raise ToxspansError(
            f"--languages takes codes such as en,vi, or {ANY_LANGUAGE}; not {languages!r}"
        )
    return codes


def is_foreign(text: str, covered: Sequence[str]) -> bool:
    """Return whether another language is far more probable for `text` than any of `covered`.

    A text of a few letters, such as an abbreviation, fits many languages by coincidence, so it
    needs higher odds.
    """
    accepted = {_NO_LANGUAGE, *map(_resolve_alias, covered)}
    # The spaces give the first and last word their boundary n-grams.
    ranking = _load_identifier().rank(f" {text.lower()} ")
    probabilities = (value for code, value in ranking if _resolve_alias(code) in accepted)
    is_short = sum(map(str.isalpha, text)) <= _MAX_SHORT_TEXT_LETTERS
    min_odds = _MIN_SHORT_TEXT_ODDS if is_short else _MIN_FOREIGN_ODDS
    return bool(ranking[0][1] > min_odds * next(probabilities))


def detect_dataset_languages(texts: Sequence[str]) -> list[str]:
    """Return the languages of at least 5% of `texts`, most frequent first."""
    sample = texts[:: len(texts) // _MAX_SAMPLE_SIZE + 1]
    identifier = _load_identifier()
    # Without letters every language is equally probable, and the first label would be counted.
    counts = Counter(
        _resolve_alias(identifier.classify(text.lower())[0])
        for text in sample
        if any(map(str.isalpha, text))
    )
    del counts[_NO_LANGUAGE]
    min_count = _MIN_DATASET_SHARE * len(sample)
    return [code for code, count in counts.most_common() if count >= min_count]
