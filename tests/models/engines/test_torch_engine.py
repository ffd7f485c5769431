import torch

from toxspans.models.engines.torch_engine import has_bfloat16, load_pretrained_model
from toxspans.models.source import find_model


def test_loading_is_silent_and_uses_no_hub_kernels(model, monkeypatch, capfd):
    monkeypatch.setenv("USE_HUB_KERNELS", "YES")
    source = find_model(model)
    capfd.readouterr()
    encoder, _ = load_pretrained_model(source, "")  # transformers reports the unused head.
    assert not encoder.use_kernels
    assert capfd.readouterr() == ("", "")


def test_bfloat16_is_not_used_if_torch_reports_no_capabilities(monkeypatch):
    monkeypatch.delattr(torch.cpu, "get_capabilities", raising=False)
    assert not has_bfloat16()
