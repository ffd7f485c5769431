"""The tagger's recipe, and detection with the model directories that it writes."""

import json
import shutil

import numpy as np
import pytest
from transformers import AutoModelForTokenClassification, AutoTokenizer, ByT5Tokenizer

from tests.support import tiny_models
from tests.support.detection import detect_span_texts
from tests.support.training import plan_training, train_model
from toxspans import Detector, ToxspansError
from toxspans.datasets.labelled import SpanRow


@pytest.fixture(scope="module")
def tagger(base_model, labelled_file, tmp_path_factory):
    return train_model(
        "tagger", tmp_path_factory.mktemp("tagger"), base_model=base_model, train=labelled_file
    )


def test_model_directory_sets_method_and_threshold(tagger, base_model):
    card = json.loads((tagger / "toxspans.json").read_text())
    detector = Detector(model=tagger)
    assert card["dev"]["f1"] > 0.95
    assert detector.settings["method"] == "tagger"
    assert detector.settings["threshold"] == card["dev"]["threshold"]
    text = "what a <b>stupid</b> plan, you moron &amp; all"
    assert detect_span_texts(detector, text) == ["stupid", "moron"]
    assert {file.suffix for file in tagger.iterdir()} == {".json", ".safetensors"}
    assert "/" not in json.dumps(card["settings"])
    with pytest.raises(ToxspansError, match="use --method tagger"):
        Detector("lime", tagger)
    with pytest.raises(ToxspansError, match="is a classifier"):
        Detector("tagger", base_model)


def test_long_comment_is_scored_to_its_end(tagger):
    text = "idiot " + "we like this plan. " * 2000 + "you moron"
    assert detect_span_texts(Detector(model=tagger), text) == ["idiot", "moron"]


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("int8", 0.03)])
def test_scores_match_transformers_and_do_not_depend_on_batch(tagger, precision, tolerance):
    texts = [text for text, _ in tiny_models.generate_comments(30, seed=5)] + ["", "?"]
    detector = Detector(model=tagger, raw=True, precision=precision, min_toxicity=0)
    detections = detector.detect(texts)
    assert detections == [detector.detect(text)[0] for text in texts]
    inputs = AutoTokenizer.from_pretrained(tagger)(texts[0], return_tensors="pt")
    logits = AutoModelForTokenClassification.from_pretrained(tagger)(**inputs).logits
    expected = logits[0, 1:-1, 0].sigmoid().tolist()
    assert [word.score for word in detections[0].words] == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("model_type", ["albert", "electra", "roberta", "python tokenizer"])
def test_other_encoders_can_be_fine_tuned(model_type, labelled_file, tmp_path):
    base_model = tmp_path / "base"
    if model_type == "python tokenizer":
        network = tiny_models.save_classifier(base_model, max_position_embeddings=128)
        network.resize_token_embeddings(384)
        network.save_pretrained(base_model)
        (base_model / "tokenizer.json").unlink()
        ByT5Tokenizer().save_pretrained(base_model)
    else:
        tiny_models.save_classifier(base_model, model_type)
    directory = train_model("tagger", tmp_path / "out", base_model=base_model, train=labelled_file)
    (detection,) = Detector(model=directory).detect("we like this plan " * 30 + "you moron")
    assert max(detection.words, key=lambda word: word.score).end == len(detection.text)


def test_spans_are_found_in_text_without_spaces(tmp_path):
    base_model, train = tmp_path / "base", tmp_path / "zh.jsonl"
    network = tiny_models.save_classifier(base_model)
    tokenizer = AutoTokenizer.from_pretrained(base_model)
    tokens = [*tokenizer.all_special_tokens, *"你是个好人笨蛋天气"]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    type(tokenizer)(vocab=vocabulary).save_pretrained(base_model)
    assert len(vocabulary) < network.config.vocab_size
    rng, rows = np.random.default_rng(0), []
    for _ in range(200):
        left, right = (
            "".join(rng.choice(list("你是个好人天气"), length)) for length in rng.integers(1, 6, 2)
        )
        rows.append({"text": f"{left}笨蛋{right}", "spans": [[len(left), len(left) + 2]]})
    train.write_text("\n".join(map(json.dumps, rows)))
    directory = train_model("tagger", tmp_path / "out", base_model=base_model, train=train)
    assert detect_span_texts(Detector(model=directory), "你是个笨蛋人") == ["笨蛋"]


def test_token_labels_follow_normalized_text(base_model, labelled_file):
    plan, _ = plan_training("tagger", base_model=base_model, train=labelled_file)
    row = SpanRow("<i>a</i> &quot;idiot&quot;", frozenset({16}))
    (example,) = plan.recipe.encode_examples([row])
    np.testing.assert_array_equal(example.targets, [np.nan, 0, 0, 1, 0, np.nan])


def test_newer_model_format_is_rejected(tagger, tmp_path):
    directory = shutil.copytree(tagger, tmp_path / "newer")
    (directory / "toxspans.json").write_text('{"format_version": 99}')
    with pytest.raises(ToxspansError, match="upgrade toxspans"):
        Detector(model=directory)
