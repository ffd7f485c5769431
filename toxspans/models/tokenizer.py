"""Converts text to a model's token ids. A special token typed in a comment stays plain text."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tokenizers

from toxspans.errors import ToxspansError, summarize_error
from toxspans.extras import require_extra
from toxspans.models.tokenizer_files import TOKENIZER_FILE, build_tokenizer
from toxspans.models.transformers_context import silence_transformers
from toxspans.models.validation import MODEL_REMEDY


class TokenizedText(NamedTuple):
    """The tokens of one text."""

    ids: list[int]
    ranges: list[tuple[int, int]]
    """The start and end offset of each token. The range of a special token is empty."""


def load_pretrained_tokenizer(directory: Path) -> Any:
    """Return the transformers tokenizer of the model in `directory`.

    Raises:
        ToxspansError: The files are missing or invalid, or the torch extra is missing.
    """
    require_extra("torch", f"the tokenizer in {directory}")
    with silence_transformers():
        from transformers import AutoTokenizer

        try:
            tokenizer = AutoTokenizer.from_pretrained(
                directory, split_special_tokens=True, trust_remote_code=False
            )
        except Exception as error:  # Each tokenizer class raises a different exception type.
            raise _create_load_error(directory, error) from error
    # Without files, transformers builds an empty tokenizer, and every text would score non-toxic.
    if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:
        raise ToxspansError(f"{directory} has no tokenizer files")
    return tokenizer


def _create_load_error(directory: Path, error: Exception) -> ToxspansError:
    return ToxspansError(
        f"cannot load the tokenizer in {directory}: {summarize_error(error)} "
        f"(if it is damaged, {MODEL_REMEDY})"
    )


def _load_compiled(directory: Path, artifact_directory: Path | None) -> Any:
    if artifact_directory and (artifact_directory / TOKENIZER_FILE).exists():
        return tokenizers.Tokenizer.from_file(str(artifact_directory / TOKENIZER_FILE))
    try:
        tokenizer = build_tokenizer(directory)
        if tokenizer:
            if tokenizer.get_vocab_size() <= len(tokenizer.get_added_tokens_decoder()):
                raise ValueError("it has an empty vocabulary")
            tokenizer.encode("\U000f0000 \u2603")  # It fails if the unknown token is missing.
    except Exception as error:  # The tokenizers library raises the base class.
        raise _create_load_error(directory, error) from error
    return tokenizer


class Tokenizer:
    """A subword tokenizer. It imports transformers only if the tokenizers library is not enough.

    Args:
        directory: The model's directory.
        artifact_directory: A directory that `save_compiled` wrote to, which is faster to load.

    Raises:
        ToxspansError: The files are missing or invalid, or they need a missing extra.
    """

    def __init__(self, directory: Path, artifact_directory: Path | None = None) -> None:
        self._compiled = _load_compiled(directory, artifact_directory)
        if self._compiled is None:
            self._pretrained = load_pretrained_tokenizer(directory)
            if not self._pretrained.is_fast:
                self.unknown_id: int | None = self._pretrained.unk_token_id
                return
            self._compiled = self._pretrained.backend_tokenizer
        self._compiled.no_padding()
        self._compiled.no_truncation()
        self._compiled.encode_special_tokens = True
        ids = map(self._compiled.token_to_id, ("[UNK]", "<unk>"))
        self.unknown_id = next((token_id for token_id in ids if token_id is not None), None)

    def save_compiled(self, artifact_directory: Path) -> None:
        """Serialize the tokenizer into `artifact_directory`, unless it is implemented in Python."""
        if self._compiled is not None:
            self._compiled.save(str(artifact_directory / TOKENIZER_FILE), pretty=False)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Return the token ids of each of `texts`, with special tokens and without truncation."""
        if self._compiled is None:
            return list(self._pretrained(list(texts), verbose=False)["input_ids"]) if texts else []
        return [encoding.ids for encoding in self._compiled.encode_batch_fast(list(texts))]

    def tokenize(self, texts: Sequence[str]) -> list[TokenizedText]:
        """Return the ids that `encode` returns, with the offsets of the tokens."""
        if self._compiled is None:
            return list(map(self._tokenize_by_word, texts))
        encodings = self._compiled.encode_batch(list(texts))
        return [TokenizedText(encoding.ids, encoding.offsets) for encoding in encodings]

    def _tokenize_by_word(self, text: str) -> TokenizedText:
        """A Python tokenizer returns no offsets, so each token gets those of its word."""
        tokens = [
            (token_id, word.span())
            for word in re.finditer(r"\w+|\S", text)
            for token_id in self._pretrained.encode(
                word[0], add_special_tokens=False, verbose=False
            )
        ]
        template = self._pretrained.build_inputs_with_special_tokens([-1])
        special_tokens, index = [(token_id, (0, 0)) for token_id in template], template.index(-1)
        tokens = [*special_tokens[:index], *tokens, *special_tokens[index + 1 :]]
        return TokenizedText([token_id for token_id, _ in tokens], [span for _, span in tokens])

    def find_token_ranges(self, text: str) -> list[tuple[int, int]]:
        """Return the code point offsets of each token. Tokens that share a character overlap.

        Raises:
            ToxspansError: The tokenizer is implemented in Python.
        """
        if self._compiled is None:
            raise ToxspansError("this model's tokenizer returns no offsets: use --erase words")
        return list(self._compiled.encode(text, add_special_tokens=False).offsets)
