"""Converts scored words to spans, in the same way for every method."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from operator import attrgetter
from typing import Self

from toxspans.settings import Settings, setting
from toxspans.severity import TOXIC_THRESHOLD
from toxspans.spans import Detection, Span, Word, expand_to_words, merge_words, select_words
from toxspans.text.normalization import NormalizedText
from toxspans.text.quotes import find_quoted_ranges

_STORED_WORD = re.compile(r"\w(?:.*\w)?")
"""Excludes punctuation, also where it is written as an entity."""
_DEFAULT_HELP = "(default: tuned for the model and method; for stored results, the job's value)"


@dataclass(frozen=True, kw_only=True)
class ThresholdSettings(Settings):
    """Overrides of `Thresholds`. None keeps the default."""

    min_toxicity: float | None = setting(
        None, f"explain only comments with at least this toxicity {_DEFAULT_HELP}", low=0, high=1
    )
    threshold: float | None = setting(
        None, f"mark only words that score above this {_DEFAULT_HELP}", low=-1, high=1
    )
    relative_threshold: float | None = setting(
        None,
        f"mark only words with at least this fraction of the comment's top score {_DEFAULT_HELP}",
        low=0,
        high=1,
    )


@dataclass(frozen=True)
class Thresholds:
    """The resolved values of the options in `ThresholdSettings`."""

    min_toxicity: float
    threshold: float
    relative_threshold: float

    def override(self, overrides: ThresholdSettings) -> Self:
        """Return a copy with the values in `overrides` that are not None."""
        changes = {name: value for name, value in asdict(overrides).items() if value is not None}
        return replace(self, **changes)

    def passes_min_toxicity(self, detection: Detection) -> bool:
        """Return whether `detection` reaches `min_toxicity`, or has no toxicity to compare."""
        return detection.toxicity is None or detection.toxicity >= self.min_toxicity

    def apply(self, detection: Detection, *, raw: bool) -> Detection:
        """Return `detection` with its spans and its "no-span" flag computed from its words.

        Unless `raw` is true, marked words are expanded to whole words, and neighbours are merged.
        """
        is_toxic = (detection.toxicity or 0) >= TOXIC_THRESHOLD
        if not (detection.words or detection.spans or detection.flags or is_toxic):
            return detection  # The fast path, which most comments take.
        spans = self._find_spans(detection, raw) if self.passes_min_toxicity(detection) else []
        flags = [flag for flag in detection.flags if flag != "no-span"]
        if is_toxic and not spans:
            flags.append("no-span")
        return replace(detection, spans=spans, flags=flags)

    def _find_spans(self, detection: Detection, raw: bool) -> list[Span]:
        text = detection.text or ""
        words = select_words(detection.words or [], self.threshold, self.relative_threshold)
        if not words:
            return []
        if not raw:
            words = merge_words(expand_in_normalized_text(text, words), text)
        quoted_ranges = find_quoted_ranges(text)
        return [
            Span(
                word.start,
                word.end,
                text[word.start : word.end],
                word.score,
                _is_within(quoted_ranges, word),
                word.type,
            )
            for word in words
        ]


def _is_within(ranges: Sequence[range], word: Word) -> bool:
    index = bisect_right(ranges, word.start, key=attrgetter("start")) - 1
    return index >= 0 and word.end <= ranges[index].stop


def expand_in_normalized_text(text: str, words: Sequence[Word]) -> list[Word]:
    """Apply `expand_to_words` in the normalized `text`, where `&quot;` is punctuation.

    Stored results can have words in text that normalization now removes. Those are not changed.
    """
    normalized = NormalizedText(text)
    expanded = expand_to_words(normalized.text, map(normalized.map_from_original, words))
    expanded = [normalized.map_to_original(word) for word in expanded]
    if len(expanded) == len(words):
        return expanded
    covered = {offset for word in merge_words(expanded) for offset in range(word.start, word.end)}
    removed_words = [
        word
        for word in words
        if covered.isdisjoint(range(word.start, word.end))
        and _STORED_WORD.fullmatch(text, word.start, word.end)
    ]
    return sorted([*expanded, *removed_words], key=attrgetter("start"))
