import math

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from toxspans.spans import Detection, Word
from toxspans.training.built_in.calibration import interpolate_weights
from toxspans.training.built_in.continuation import (
    correct_detection,
    make_continuation_examples,
    sample_corpus,
)
from toxspans.training.built_in.corpus import Corpus
from toxspans.training.distil.example import DistillationExample, SoftLabel
from toxspans.training.distil.model_written import TYPES, read_model_written

LABELS = dict.fromkeys(TYPES, 0.1)


def test_rated_threat_overrides_a_low_score_and_masks_the_other_types():
    example = DistillationExample("watch your back", scores={"threat": 1.0})
    result = correct_detection(example, Detection(text=example.text, toxicity=0.1, labels=LABELS))
    assert (result.toxicity, result.scores["threat"], result.spans) == (0.9, 1.0, None)
    assert math.isnan(result.scores["insult"])


def test_rating_is_mixed_with_the_base_score_and_words_are_kept():
    example = DistillationExample("you fool", scores={"civil": 1.0})
    words = [Word(4, 8, 0.7, type="insult")]
    result = correct_detection(example, Detection(text="you fool", toxicity=0.5, words=words))
    assert result.toxicity == pytest.approx(0.65)
    assert result.spans == (SoftLabel(4, 8, 0.7, "insult"),)


def test_sample_is_seeded_and_omits_long_comments():
    texts = [f"comment {index}" for index in range(20)]
    corpus = Corpus(unlabelled=[*texts, "long " * 100])
    sample = sample_corpus(corpus, seed=1)
    assert sorted(example.text for example in sample) == sorted(texts)
    assert [item.text for item in sample] == [item.text for item in sample_corpus(corpus, seed=1)]


def test_unlabelled_comments_get_the_base_models_scores():
    sample = [DistillationExample("You absolute idiot."), DistillationExample("Nice work.")]
    written = read_model_written("train")[:50]
    insult, praise, *_ = make_continuation_examples("built-in", sample, written, share=1, seed=0)
    assert insult.offsets == set(range(13, 18))
    assert praise.toxicity < 0.2 < insult.toxicity


def test_weights_move_a_quarter_of_the_way_to_the_base(tmp_path):
    for name, value in (("model", 8), ("base", 4)):
        (tmp_path / name).mkdir()
        save_file({"bias": np.float32([value])}, tmp_path / name / "model.safetensors")
    interpolate_weights(tmp_path / "model", tmp_path / "base")
    assert load_file(tmp_path / "model/model.safetensors")["bias"].tolist() == [7]
