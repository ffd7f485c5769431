"""Words, spans and detections. Offsets count code points, and an end is exclusive."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from html import escape

import regex

from toxspans.severity import TOXIC_THRESHOLD, select_types, weigh_by_severity

FLAGS = ("removed", "language", "unreadable", "hidden", "no-span")
_QUOTED_PRIORITY_FACTOR = 0.5


@dataclass(frozen=True, slots=True)
class Word:
    """A scored unit of a comment.

    Attributes:
        start: The offset of the first character.
        end: The offset after the last character.
        score: The method's score for the word. Higher is more toxic.
        stderr: The standard error of an estimated score, or None for an exact score.
        type: The type of toxicity that the word has if it is marked, if the model predicts types.
    """

    start: int
    end: int
    score: float
    stderr: float | None = None
    type: str | None = None

    def with_range(self, start: int, end: int) -> Word:
        """Return the word with other offsets. `dataclasses.replace` is too slow for every word."""
        if start == self.start and end == self.end:
            return self
        return Word(start, end, self.score, self.stderr, self.type)


@dataclass(frozen=True, slots=True)
class Span:
    """A toxic part of a comment.

    Attributes:
        start: The offset of the first character.
        end: The offset after the last character.
        text: The comment's text from `start` to `end`.
        score: The highest score of the span's words.
        quoted: Whether the span is in a quoted reply, and so not by the comment's author.
        type: The type of toxicity of the highest-scoring word.
    """

    start: int
    end: int
    text: str
    score: float
    quoted: bool = False
    type: str | None = None


@dataclass(frozen=True, kw_only=True)
class Detection:
    """The result for one comment.

    Attributes:
        text: The original comment, or None if it was missing.
        toxicity: The comment's score from 0 to 1, or None if the method only scores words.
        labels: The comment's score for each of the model's labels.
        spans: The toxic spans, in order.
        words: The scored words, or None if the comment was not explained.
        flags: Members of `FLAGS`: reasons why a comment without spans may still be toxic.
        error: Why the comment could not be scored, if it could not.
    """

    text: str | None
    toxicity: float | None = None
    labels: dict[str, float] = field(default_factory=dict)
    spans: list[Span] = field(default_factory=list)
    words: list[Word] | None = None
    flags: list[str] = field(default_factory=list)
    error: str | None = None

    @property
    def priority(self) -> float | None:
        """The sort key for review, or None after an error.

        It is the toxicity, weighted by the severity of the comment's types, or else the highest
        word score. What is only quoted counts half.
        """
        if self.error:
            return None
        score = self.toxicity
        if score is None:
            score = max((word.score for word in self.words or ()), default=0.0)
        if score < TOXIC_THRESHOLD and not self.spans:
            return score
        unquoted = [span for span in self.spans if not span.quoted]
        types = [span.type for span in unquoted or self.spans]
        # The labels cover quoted and unquoted text alike, so typed spans of both take precedence.
        if len(unquoted) in (0, len(self.spans)) or not any(types):
            types += select_types(self.labels)
        priority = weigh_by_severity(score, types)
        return priority * _QUOTED_PRIORITY_FACTOR if self.spans and not unquoted else priority

    def _repr_html_(self) -> str:
        pieces = split_at_ranges(self.text or "", ((span.start, span.end) for span in self.spans))
        text = "".join(
            f"<mark><b>{escape(piece)}</b></mark>" if is_span else escape(piece)
            for piece, is_span in pieces
        )
        notes = escape(self.error or ", ".join([f"{self.priority:.2f}", *self.flags]))
        # These classes stop notebooks from typesetting text between two dollar signs as LaTeX.
        style = 'class="tex2jax_ignore mathjax_ignore" style="white-space: pre-wrap"'
        return f"<p {style}><small>({notes})</small> <bdi>{text}</bdi></p>"


def split_at_ranges(text: str, ranges: Iterable[tuple[int, int]]) -> Iterator[tuple[str, bool]]:
    """Split `text` at the sorted `ranges`. Yield each piece, and whether it is one of them."""
    position = 0
    for start, end in ranges:
        if start > position:
            yield text[position:start], False
        yield text[start:end], True
        position = end
    if position < len(text):
        yield text[position:], False


EMOJI = r"\p{Extended_Pictographic}[\p{Extended_Pictographic}\p{Emoji_Modifier}\ufe0f\u200d]*"
# Chinese, Japanese, Thai and related scripts have no spaces between words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[^\W_{_UNSPACED}]"
WORD = regex.compile(
    rf"(?<![\w*]){_LETTER}{{1,2}}(?:\*{{2,}}|\${{2,}}){_LETTER}*"  # f***, a$$; not **bold**
    rf"|\b{_LETTER}{{1,2}}_+{_LETTER}{{1,2}}\b"  # f_ck; any other underscore separates words
    rf"|{_LETTER}+(?:(?:[-'\u2019]|[*#$@!%]+){_LETTER}+)*"  # half-wit, don't, f*cking, sh!t
    rf"|{EMOJI}|[^\W_]\p{{M}}*"
)
_BLANKS = regex.compile(r"[\t\p{Zs}]*")


def select_words(words: Sequence[Word], threshold: float, relative_threshold: float) -> list[Word]:
    """Return the `words` above `threshold` that reach `relative_threshold` times the top score."""
    min_score = relative_threshold * max((word.score for word in words), default=0)
    selected = [word for word in words if word.score > threshold]
    return (
        [word for word in selected if word.score >= min_score] if relative_threshold else selected
    )


def expand_to_words(text: str, words: Iterable[Word]) -> list[Word]:
    """Expand each of `words` to the whole words of `text` that it overlaps.

    Outer punctuation is trimmed, and a unit that overlaps no word is dropped.
    """
    ranges = [match.span() for match in WORD.finditer(text)]
    starts, ends = [start for start, _ in ranges], [end for _, end in ranges]
    result = []
    for word in words:
        first, last = bisect_right(ends, word.start), bisect_left(starts, word.end) - 1
        if first <= last:
            result.append(word.with_range(starts[first], ends[last]))
    return result


def are_adjacent(text: str, left: Word, right: Word) -> bool:
    """Return whether only spaces and tabs, or nothing, separate `left` from `right` in `text`."""
    return right.start <= left.end or bool(_BLANKS.fullmatch(text, left.end, right.start))


def merge_words(words: Iterable[Word], text: str | None = None) -> list[Word]:
    """Merge the sorted `words` that overlap, and also adjacent words if `text` is set.

    A merged word has the score and type of its highest-scoring part.
    """
    result: list[Word] = []
    for word in words:
        last = result[-1] if result else None
        if last and (word.start < last.end or (text and are_adjacent(text, last, word))):
            top_word = word if word.score > last.score else last
            result[-1] = top_word.with_range(last.start, max(last.end, word.end))
        else:
            result.append(word)
    return result


def trim_tokens(text: str, tokens: Iterable[Word]) -> list[Word]:
    """Strip leading whitespace from `tokens` of `text`, and merge the tokens that overlap.

    Some tokenizers include a space in the token after it, or split one character into bytes.
    """
    trimmed = (
        token.with_range(token.end - len(text[token.start : token.end].lstrip()), token.end)
        for token in tokens
    )
    return merge_words(token for token in trimmed if token.start < token.end)
