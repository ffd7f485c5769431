import pytest
import torch

from tests.support.training import CPU, create_loop, plan_training
from toxspans.training.batches import Shard


def test_optimizations_preserve_outputs_and_dropout_rate(model, labelled_file):
    plan, table = plan_training(
        "classifier", base_model=model, train=labelled_file, full_precision=True
    )
    optimized = create_loop(plan, table).network.eval()
    reference = type(optimized)(optimized.config).eval()
    reference.load_state_dict(optimized.state_dict())
    batch = Shard(table, 0, CPU)[3]
    torch.testing.assert_close(
        plan.recipe.compute_outputs(optimized, batch), plan.recipe.compute_outputs(reference, batch)
    )
    outputs = optimized.train().dropout(torch.ones(100_000))
    assert float((outputs == 0).float().mean()) == pytest.approx(0.1, abs=0.01)
    assert float(outputs.mean()) == pytest.approx(1, abs=0.01)
