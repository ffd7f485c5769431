"""The vocabulary and the initial vectors of word networks."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file

from tests.support.training import train_model
from toxspans import ToxspansError
from toxspans.models.word_tokenizer import WordTokenizer, split_tokens
from toxspans.storage.location import Location
from toxspans.training.recipes.vectors import read_glove


def test_vocabulary_has_spacy_tokens_that_occur_twice():
    assert split_tokens("You DON'T,  İdiot!") == ["you", "do", "n't", ",", "idiot", "!"]
    assert WordTokenizer.from_texts(["a b", "A c c"]).encode(["a b c"]) == [[2, 1, 3]]


@given(st.text())
def test_token_ranges_cover_the_text(text):
    ranges = WordTokenizer([]).find_token_ranges(text)
    assert "".join(text[start:end] for start, end in ranges) == "".join(text.split())
    assert len(ranges) == len(split_tokens(text))


def test_embeddings_are_initialized_from_glove_file(labelled_file, tmp_path):
    file = tmp_path / "glove.txt"
    file.write_text("the 0.5 -1 2e-1\nidiot 1 2 3\nidiot . 9 9 9\n\nunseen 0 0 0\n")
    options = {"architecture": "bilstm", "vectors": file, "frozen_layers": 1}
    directory = train_model("classifier", tmp_path / "out", train=labelled_file, **options)
    vocabulary = json.loads((directory / "vocabulary.json").read_text())
    vectors = load_file(directory / "model.safetensors")["embeddings.weight"]
    assert vectors[vocabulary.index("idiot")].tolist() == [1, 2, 3]
    assert np.isfinite(vectors).all()
    file.write_text("the 1 2 3\nidiot 1 x 3\n")
    with pytest.raises(ToxspansError, match="line 2: expected a word and 3 numbers"):
        read_glove(Location.parse(file), vocabulary)
