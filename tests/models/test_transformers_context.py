import os

from transformers.utils import logging

from toxspans.models.transformers_context import silence_transformers


def test_output_is_hidden_only_inside_the_block(capsys):
    logger = logging.get_logger("transformers.modeling_utils")
    previous_level = logger.getEffectiveLevel()
    with silence_transformers():
        list(logging.tqdm(range(2), desc="hidden"))
        assert not logger.isEnabledFor(logging.WARNING)
    assert capsys.readouterr().err == ""
    assert logger.getEffectiveLevel() == previous_level
    list(logging.tqdm(range(2), desc="visible"))
    assert ("visible" in capsys.readouterr().err) == logging.is_progress_bar_enabled()


def test_hub_kernels_are_disabled(monkeypatch):
    monkeypatch.delenv("USE_HUB_KERNELS", raising=False)
    with silence_transformers():
        assert os.environ["USE_HUB_KERNELS"] == "NO"
