import pytest
import torch

from tests.support import tiny_models
from tests.support.training import plan_training
from toxspans.training import frozen_outputs
from toxspans.training.tasks import train_in_process


@pytest.mark.parametrize(("model_type", "is_cached"), [("bert", True), ("mpnet", False)])
def test_cache_does_not_change_trained_weights(
    model_type, is_cached, labelled_file, tmp_path, monkeypatch
):
    tiny_models.save_classifier(tmp_path, model_type, num_hidden_layers=3)
    options = {"frozen_layers": 2, "train_size": 100, "min_steps": 20}
    plan, table = plan_training("tagger", base_model=tmp_path, train=labelled_file, **options)
    cached = train_in_process(plan, table)
    assert len(cached._frozen_outputs._outputs) == (plan.totals.batches if is_cached else 0)
    monkeypatch.setattr(frozen_outputs, "_MAX_CACHE_BYTES", 0)
    uncached = train_in_process(plan, table)
    torch.testing.assert_close(
        cached.network.state_dict(), uncached.network.state_dict(), atol=0, rtol=0
    )
