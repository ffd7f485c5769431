from spacy.lang.en.stop_words import STOP_WORDS

from toxspans.evaluation.analysis import read_stop_words


def test_stop_words_equal_spacy():
    assert read_stop_words() == STOP_WORDS
