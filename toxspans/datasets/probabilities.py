"""One fold's word probabilities, as Parquet. Comments are stored as hashes, not as text."""

import functools
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from toxspans.errors import ToxspansError, summarize_error
from toxspans.spans import WORD, Word
from toxspans.storage.location import Location
from toxspans.storage.parquet import read_parquet, write_parquet
from toxspans.text.format_1 import find_format_1_words
from toxspans.text.normalization import NormalizedText

FORMAT_VERSION = 2
"""Format 2 adds the offsets of the words, so that a file does not depend on normalization rules."""
_CACHE_SIZE = 20_000
_SCHEMA = pa.schema(
    {
        "comment": pa.binary(8),
        "held_out": pa.bool_(),
        "thousandths": pa.large_list(pa.uint16()),
        "offsets": pa.large_list(pa.uint32()),
    }
)


def make_text_key(text: str) -> bytes:
    """Return the 8-byte hash that identifies `text` in a file of probabilities."""
    return hashlib.sha256(text.encode()).digest()[:8]


def _to_offsets(words: Sequence[Word]) -> np.ndarray:
    return np.array([(word.start, word.end) for word in words], np.uint32).reshape(-1, 2)


# Every component's files have the same texts.
@functools.lru_cache(_CACHE_SIZE)
def _find_word_offsets(text: str) -> np.ndarray:
    """Return the start and end in `text` of each word of its normalized text."""
    normalized = NormalizedText(text)
    words = (Word(match.start(), match.end(), 0) for match in WORD.finditer(normalized.text))
    return _to_offsets(list(map(normalized.map_to_original, words)))


@functools.lru_cache(_CACHE_SIZE)
def _find_format_1_offsets(text: str) -> np.ndarray:
    return _to_offsets(find_format_1_words(text))


@dataclass(frozen=True)
class FoldProbabilities:
    """The word probabilities that the model of one cross-validation fold predicts.

    Attributes:
        scores: By text key, one probability for each word of the normalized text.
        held_out: The keys of the training comments that the model was not trained on. The other
            keys in `scores` are those of dev and test comments.
        model: The model's card, with its `revision`.
        offsets: By text key, the start and end of each scored word in the original text. It is
            empty for a file of format 1.
    """

    scores: Mapping[bytes, np.ndarray]
    held_out: frozenset[bytes]
    model: Mapping[str, Any]
    offsets: Mapping[bytes, np.ndarray]

    @classmethod
    def from_scores(
        cls, scores: Mapping[str, np.ndarray], held_out: Sequence[str], model: Mapping[str, Any]
    ) -> Self:
        """Create an instance from `scores` and `held_out` that have texts instead of keys."""
        return cls(
            {make_text_key(text): word_scores for text, word_scores in scores.items()},
            frozenset(map(make_text_key, held_out)),
            model,
            {make_text_key(text): _find_word_offsets(text) for text in scores},
        )

    def align_scores(self, text: str) -> np.ndarray | None:
        """Return a score for each word of `text` under the current normalization rules.

        A word gets the highest score of the stored words that it overlaps, or 0 if there is none.
        The result is None if the scores of `text` are missing or incomplete.
        """
        key = make_text_key(text)
        if (scores := self.scores.get(key)) is None:
            return None
        stored = self.offsets[key] if self.offsets else _find_format_1_offsets(text)
        if len(scores) != len(stored):
            return None
        current = _find_word_offsets(text)
        if np.array_equal(stored, current):
            return scores
        starts = stored[:, 1].searchsorted(current[:, 0], "right")
        ends = stored[:, 0].searchsorted(current[:, 1])
        pairs = zip(starts, ends, strict=True)
        return np.array([scores[start:end].max(initial=0) for start, end in pairs])

    def write(self, file: Location) -> None:
        """Write to `file`, with probabilities rounded to three decimals."""
        columns = [
            list(self.scores),
            [key in self.held_out for key in self.scores],
            [np.rint(scores * 1000).astype(np.uint16) for scores in self.scores.values()],
            [self.offsets[key].ravel() for key in self.scores],
        ]
        metadata = json.dumps({"format_version": FORMAT_VERSION, "model": self.model})
        table = pa.table(columns, _SCHEMA).replace_schema_metadata({"toxspans": metadata})
        write_parquet(table, file)

    @classmethod
    def read(cls, file: Location) -> Self:
        """Read what `write` stored in `file`.

        Raises:
            ToxspansError: The file has other content, or a newer format version.
        """
        try:
            table = read_parquet(file.read())
            metadata = json.loads((table.schema.metadata or {})[b"toxspans"])
            if metadata["format_version"] > FORMAT_VERSION:
                raise ToxspansError(f"{file} is in a later format: upgrade toxspans to use it")
            keys, is_held_out, thousandths = (table[name].to_numpy() for name in _SCHEMA.names[:3])
            scores = {key: values / 1000 for key, values in zip(keys, thousandths, strict=True)}
            offsets = {}
            if metadata["format_version"] > 1:
                pairs = zip(keys, table["offsets"].to_numpy(), strict=True)
                offsets = {key: values.reshape(-1, 2) for key, values in pairs}
            return cls(scores, frozenset(keys[is_held_out]), metadata["model"], offsets)
        except (KeyError, TypeError, ValueError) as error:
            raise ToxspansError(
                f"{file} is not a file of a fold's probabilities: {summarize_error(error)}"
            ) from None
