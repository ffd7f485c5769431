import numpy as np
import pytest
import torch

from tests.support import tiny_models
from tests.support.detection import detect_span_texts
from tests.support.training import CPU, create_loop, plan_training, train_model
from toxspans import Detector, ToxspansError
from toxspans.models.engines.onnx_engine import OnnxEngine
from toxspans.training.batches import Shard


@pytest.fixture
def plan_component(base_model, labelled_file):
    return lambda **options: plan_training(
        "tagger", base_model=base_model, train=labelled_file, full_precision=True, **options
    )


@pytest.mark.parametrize(
    ("model_type", "options"),
    [
        ("bert", {"architecture": "span", "head_layers": 3, "head_size": 9}),
        ("roberta", {"architecture": "span", "frozen_layers": 1}),
        ("albert", {"architecture": "span", "head_layers": 1}),
        ("electra", {"architecture": "span"}),
        ("bert", {"architecture": "siamese"}),
        ("bert", {"architecture": "bert-lstm"}),
    ],
)
def test_component_learns_and_sets_its_method(model_type, options, labelled_file, tmp_path):
    base_model, architecture = tmp_path / "base", options["architecture"]
    tiny_models.save_classifier(base_model, model_type)
    directory = train_model(
        "tagger",
        tmp_path / "out",
        base_model=base_model,
        train=labelled_file,
        min_steps=100,
        **options,
    )
    detector = Detector(model=directory, min_toxicity=0)
    assert detector.settings["method"] == architecture
    assert detect_span_texts(detector, "what a <b>Stupid</b> plan you moron") == ["Stupid", "moron"]
    assert len(detector.detect("we like this plan " * 200)[0].words) == 800
    texts = [text for text, _ in tiny_models.generate_comments(20, seed=5)] + ["", " ?"]
    reloaded = Detector(**detector.settings)
    assert detector.detect(texts) == [reloaded.detect(text)[0] for text in texts]
    assert {file.suffix for file in directory.iterdir()} == {".json", ".safetensors"}
    if architecture == "span" and model_type in ("bert", "roberta"):
        # The ONNX graph is used only if its outputs match PyTorch's.
        assert isinstance(detector._method._scorer._engine, OnnxEngine)
    with pytest.raises(ToxspansError, match=f"use --method {architecture}"):
        Detector("tagger", directory)


def test_span_model_can_be_the_base_of_a_tagger(base_model, labelled_file, tmp_path):
    span_model = train_model(
        "tagger", tmp_path / "span", base_model=base_model, train=labelled_file, architecture="span"
    )
    tagger = train_model("tagger", tmp_path / "tagger", base_model=span_model, train=labelled_file)
    assert detect_span_texts(Detector("tagger", tagger), "you idiot") == ["idiot"]


def test_word_model_depends_only_on_its_context_window(plan_component):
    network = create_loop(*plan_component(architecture="siamese", context=2)).network
    ids = torch.full((10, 9), 2)
    ids[range(9), range(9)] = 3
    logits = network.eval()(ids, torch.ones_like(ids)).logits[:, 4, 0]
    is_changed = (logits[:9] - logits[9]).abs() > 1e-6
    assert is_changed.tolist() == [False] * 2 + [True] * 5 + [False] * 2


def test_frozen_features_are_computed_once_for_all_folds(plan_component):
    call_counts = []

    def count_call(*_):
        call_counts[-1] += 1

    for seed in (0, 1):
        loop = create_loop(*plan_component(architecture="bert-lstm", seed=seed))
        call_counts.append(0)
        loop.network.base_model.register_forward_hook(count_call)
        loop.run([])
    assert call_counts[0] < loop.steps / 2
    assert call_counts[1] == 0


def test_class_weights_scale_token_losses(plan_component):
    plan, table = plan_component(architecture="span", toxic_weight=6, other_weight=0.5)
    batch = Shard(table, 0, CPU)[0]
    losses = plan.recipe.compute_losses(torch.zeros_like(batch.targets), batch) / np.log(2)
    assert batch.targets.any()
    torch.testing.assert_close(losses, torch.where(batch.targets == 1, 6, 0.5))
