import pytest
import torch

from tests.support.training import CPU, create_loop, plan_training
from toxspans.training.loop import TrainingContext, TrainingLoop
from toxspans.training.tasks import train_in_process


def test_resumed_run_equals_uninterrupted_run(model, labelled_file, tmp_path):
    class InterruptingContext(TrainingContext):
        def is_checkpoint_due(self):
            return interrupted.step == 40  # After the first evaluation on dev.

        def checkpoint(self, write):
            write(tmp_path / "state")
            raise InterruptedError

    plan, table = plan_training("tagger", base_model=model, train=labelled_file)
    interrupted = TrainingLoop(plan.recipe, table, plan.totals, InterruptingContext(CPU))
    with pytest.raises(InterruptedError):
        interrupted.run(plan.dev)
    resumed = create_loop(plan, table)
    resumed.read_state(tmp_path / "state")
    resumed.run(plan.dev)
    uninterrupted = train_in_process(plan, table)
    assert resumed.best == uninterrupted.best
    torch.testing.assert_close(
        resumed.network.state_dict(), uninterrupted.network.state_dict(), atol=0, rtol=0
    )
