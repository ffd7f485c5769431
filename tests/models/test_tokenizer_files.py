import json

import pytest
import transformers

from tests.support import tiny_models
from toxspans.models.tokenizer import Tokenizer, load_pretrained_tokenizer
from toxspans.models.tokenizer_files import build_tokenizer

TEXTS = ["", "You  IDIOT, ``naïve''\tmoron! ", " 中文 😀 [SEP] <mask> </s>", "a blorp, aBLORPa"]
CLASSES = {
    "bert": "BertTokenizer",
    "distilbert": "DistilBertTokenizer",
    "roberta": "RobertaTokenizer",
    "albert": "AlbertTokenizer",
    "xlm-roberta": "XLMRobertaTokenizer",
    "camembert": "CamembertTokenizer",
}


def save_tokenizer(directory, model_type):
    corpus = [text for text, _ in tiny_models.generate_comments(50)] + TEXTS[:3]
    untrained = getattr(transformers, CLASSES[model_type])()
    tokenizer = untrained.train_new_from_iterator(corpus, 320, show_progress=False)
    tokenizer.add_tokens(["blorp"])
    tokenizer.save_pretrained(directory)
    (directory / "config.json").write_text(json.dumps({"model_type": model_type}))
    return tokenizer


def assert_matches_transformers(directory):
    assert build_tokenizer(directory) is not None
    expected = load_pretrained_tokenizer(directory)(TEXTS, return_offsets_mapping=True)
    tokenized = Tokenizer(directory).tokenize(TEXTS)
    assert [text.ids for text in tokenized] == expected["input_ids"]
    assert [text.ranges for text in tokenized] == expected["offset_mapping"]


@pytest.mark.parametrize("model_type", CLASSES)
def test_tokenizer_json_matches_transformers(tmp_path, model_type):
    save_tokenizer(tmp_path, model_type)
    assert_matches_transformers(tmp_path)

    # tokenizer_config.json takes precedence over the pipeline in tokenizer.json.
    path = tmp_path / "tokenizer_config.json"
    config = json.loads(path.read_text())
    config |= {"do_lower_case": False, "keep_accents": True, "tokenize_chinese_chars": False}
    config["add_prefix_space"] = not config.get("add_prefix_space")
    path.write_text(json.dumps(config))
    assert_matches_transformers(tmp_path)


@pytest.mark.parametrize("model_type", ["bert", "roberta"])
def test_vocabulary_files_match_transformers(tmp_path, model_type):
    tokenizer = save_tokenizer(tmp_path, model_type)
    tokenizer.backend_tokenizer.model.save(str(tmp_path))
    (tmp_path / "tokenizer.json").unlink()
    (tmp_path / "tokenizer_config.json").unlink()
    (tmp_path / "added_tokens.json").write_text(json.dumps({"blorp": len(tokenizer) - 1}))
    assert_matches_transformers(tmp_path)


def test_generic_tokenizer_class_matches_transformers(tmp_path):
    save_tokenizer(tmp_path, "bert")
    config = {"tokenizer_class": "PreTrainedTokenizerFast"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    assert_matches_transformers(tmp_path)
