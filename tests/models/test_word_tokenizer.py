import pytest

from toxspans import ToxspansError, extras
from toxspans.models import word_tokenizer


def test_spacy_tokens_require_the_torch_extra(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    word_tokenizer._load_spacy_tokenizer.cache_clear()
    word_tokenizer._split_chunk.cache_clear()
    with pytest.raises(ToxspansError, match="needs the torch extra"):
        word_tokenizer.split_tokens("you idiot")
