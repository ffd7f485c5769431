import pytest

from tests.support.public_data import write_public_data
from toxspans import ToxspansError
from toxspans.storage.location import Location
from toxspans.training.built_in.corpus import list_data_files, read_corpus


def test_no_dev_or_evaluation_text_is_trained_on(tmp_path, capsys):
    evaluation_texts = write_public_data(tmp_path)
    corpus = read_corpus(Location.parse(tmp_path))
    assert min(map(len, (corpus.labelled, corpus.clean_dev, corpus.span_dev))) > 10
    assert not set(corpus.train_texts) & {*corpus.dev_texts, *evaluation_texts}
    assert corpus.labelled[-1].scores == {"identity_attack": 0}
    assert "Training without edos" in capsys.readouterr().err


def test_missing_data_names_the_command_that_fetches_it(tmp_path):
    with pytest.raises(ToxspansError, match=r"raters\.parquet: run fetch-data --built-in"):
        list_data_files(Location.parse(tmp_path))
