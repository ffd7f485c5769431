"""Pretrained word vectors for a vocabulary, as a matrix with one row per word."""

import io
import itertools
from collections.abc import Sequence

import numpy as np
import torch

from toxspans.errors import ToxspansError
from toxspans.models.engines.torch_engine import has_bfloat16, load_pretrained_model
from toxspans.models.source import ModelSource
from toxspans.models.tokenizer import Tokenizer
from toxspans.storage.location import Location

_VECTOR_SIZE = 200
_GLOVE_STANDARD_DEVIATION = 0.4
_MAX_WORD_TOKENS = 12
_BATCH_SIZE = 512


def read_glove(file: Location, words: Sequence[str]) -> np.ndarray:
    """Return the vectors of `words` from a `file` in GloVe's text format, with NaN if absent.

    Raises:
        ToxspansError: `file` is missing, has an invalid line, or has none of `words`.
    """
    if not file.is_file():
        raise ToxspansError(f"there is no file {file}")
    vocabulary, vectors, size = set(words), {}, 0
    with io.TextIOWrapper(
        file.filesystem.open_input_stream(file.path), "utf-8-sig", "replace", newline="\n"
    ) as lines:
        for line_number, line in enumerate(lines, 1):
            word, _, values = line.rstrip().partition(" ")
            if not word or (line_number == 1 and word.isdecimal() and values.isdecimal()):
                continue  # The files of word2vec and fastText start with the matrix shape.
            size = size or len(values.split(" "))
            # A line has extra fields if its word contains spaces, as some of GloVe's do.
            if word not in vocabulary or values.count(" ") >= size:
                continue
            try:
                vectors[word] = np.asarray_chkfinite(values.split(" "), np.float32).reshape(size)
            except ValueError:
                raise ToxspansError(
                    f"{file}, line {line_number}: expected a word and {size} numbers"
                ) from None
    if not vectors:
        raise ToxspansError(f"{file} has no vector for any word of the training comments")
    return np.array([vectors.get(word, np.full(size, np.nan)) for word in words], np.float32)


def embed_words(source: ModelSource, words: Sequence[str]) -> np.ndarray:
    """Return vectors for `words` from the encoder in `source`.

    Each word is encoded alone and mean-pooled. The results are projected on their principal
    components, and scaled to about the standard deviation of GloVe's values.
    """
    dtype = "bfloat16" if has_bfloat16() else "float32"
    encoder = load_pretrained_model(source, "", dtype=dtype)[0].eval()
    token_ids = [ids[:_MAX_WORD_TOKENS] or [0] for ids in Tokenizer(source.directory).encode(words)]
    lengths = list(map(len, token_ids))
    vectors = np.zeros((len(words), encoder.config.hidden_size))
    # A batch holds words of equal length, so it needs no padding.
    order = sorted(range(len(words)), key=lengths.__getitem__)
    for _, group in itertools.groupby(order, lengths.__getitem__):
        for indices in itertools.batched(group, _BATCH_SIZE, strict=False):
            with torch.inference_mode():
                outputs = encoder(torch.tensor([token_ids[index] for index in indices]))
            vectors[list(indices)] = outputs.last_hidden_state.float().mean(1).numpy()
    vectors -= vectors.mean(0)
    vectors = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, -_VECTOR_SIZE:]
    return np.asarray(vectors * _GLOVE_STANDARD_DEVIATION / vectors.std(), np.float32)
