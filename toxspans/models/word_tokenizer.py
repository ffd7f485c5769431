"""The tokenizer of networks on word vectors: spaCy's English tokens, in lower case."""

import functools
import json
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from toxspans.errors import ToxspansError, summarize_error
from toxspans.extras import require_extra
from toxspans.models.tokenizer import TokenizedText
from toxspans.models.validation import MODEL_REMEDY
from toxspans.storage.documents import validate_json

_VOCABULARY_FILE = "vocabulary.json"
RESERVED_TOKENS = ["<padding>", "<unknown>"]
# The length is limited because spaCy's time is quadratic in the length of a punctuation run.
_CHUNK = re.compile(r"\S{1,100}")
_MAX_INTERNED_STRINGS = 500_000
_SPACY_LOCK = threading.Lock()


@functools.cache
def _load_spacy_tokenizer() -> Any:
    require_extra("torch", "spaCy's word tokenizer")
    import spacy

    return spacy.blank("en").tokenizer


@functools.lru_cache(maxsize=2**17)
def _split_chunk(chunk: str) -> tuple[str, ...]:
    """Return tokens whose lengths sum to that of `chunk`, so that they determine the offsets."""
    with _SPACY_LOCK:
        # spaCy interns every string, so its memory grows without bound.
        if len(_load_spacy_tokenizer().vocab.strings) > _MAX_INTERNED_STRINGS:
            _load_spacy_tokenizer.cache_clear()
        lowercase = chunk.replace("\u0130", "i").lower()  # U+0130 would become two code points.
        return tuple(token.text for token in _load_spacy_tokenizer()(lowercase))


def split_tokens(text: str) -> list[str]:
    """Return the lowercase tokens of `text`."""
    return [token for chunk in _CHUNK.findall(text) for token in _split_chunk(chunk)]


def find_token_ranges(text: str) -> list[tuple[int, int]]:
    """Return the start and end offset of each token that `split_tokens` finds in `text`."""
    ranges = []
    for chunk in _CHUNK.finditer(text):
        start = chunk.start()
        for token in _split_chunk(chunk[0]):
            ranges.append((start, start + len(token)))
            start += len(token)
    return ranges


class WordTokenizer:
    """Maps tokens to their indices in `vocabulary`, with the interface of `Tokenizer`."""

    unknown_id = 1

    def __init__(self, vocabulary: Sequence[str]) -> None:
        self.vocabulary = list(vocabulary)
        self._ids = {word: index for index, word in enumerate(vocabulary)}

    @classmethod
    def from_texts(
        cls, texts: Iterable[str], split: Callable[[str], list[str]] = split_tokens
    ) -> Self:
        """Build a vocabulary of the tokens that occur at least twice, as in Katsiolis (2020)."""
        counts = Counter(token for text in texts for token in split(text))
        return cls([*RESERVED_TOKENS, *(word for word, count in counts.most_common() if count > 1)])

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Read the vocabulary in `directory`, or raise `ToxspansError`."""
        try:
            vocabulary = json.loads((directory / _VOCABULARY_FILE).read_bytes())
            validate_json(vocabulary, list[str])
            # Each word's index selects an embedding, so a vocabulary of another size is wrong.
            size = json.loads((directory / "config.json").read_bytes()).get("vocab_size")
            if size not in (None, len(vocabulary)):
                raise ValueError(f"it has {len(vocabulary)} words, but vocab_size is {size}")
        except (OSError, ValueError) as error:
            raise ToxspansError(
                f"{directory} has no readable {_VOCABULARY_FILE} ({summarize_error(error)}): "
                f"{MODEL_REMEDY}"
            ) from None
        return cls(vocabulary)

    def save_pretrained(self, directory: Path) -> None:
        """Write the vocabulary to `directory`."""
        (directory / _VOCABULARY_FILE).write_text(json.dumps(self.vocabulary, indent=0))

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Return the token ids of each of `texts`."""
        return [self.convert_words_to_ids(split_tokens(text)) for text in texts]

    def convert_words_to_ids(self, words: Sequence[str]) -> list[int]:
        """Return the id of each of `words`, or `unknown_id` if it is out of vocabulary."""
        return [self._ids.get(word, self.unknown_id) for word in words]

    def tokenize(self, texts: Sequence[str]) -> list[TokenizedText]:
        """Return the token ids and offsets of each of `texts`."""
        return [
            TokenizedText(self.convert_words_to_ids(split_tokens(text)), find_token_ranges(text))
            for text in texts
        ]

    find_token_ranges = staticmethod(find_token_ranges)
