import pytest

from tests.support.jobs import run_command
from tests.support.training import QUICK_FLAGS, read_sweep_table


@pytest.fixture
def command(base_model, labelled_file, tmp_path):
    flags = [
        f"--train={labelled_file}",
        f"--base-model={base_model}",
        f"--output={tmp_path}",
        *QUICK_FLAGS,
    ]
    return ["sweep-training", *flags, "--task=classifier", "--architecture=bilstm"]


def test_sweep_varies_options_and_averages_seeds(ray_session, command, tmp_path):
    run_command(*command, "--vary=train-size=4,300 hidden-size=16 seed=0,1")
    small, large = read_sweep_table(tmp_path)
    assert (small["train_size"], small["hidden_size"]) == (4, 16)
    assert small["dev pr_auc"] < 0.9 < large["dev pr_auc"]
    assert small["dev pr_auc sd"] > 0


@pytest.mark.parametrize(
    ("vary", "message"),
    [("size=1", "NAME is one of"), ("epochs=0", "at least 1"), ("train-size=999", "999 exceeds")],
)
def test_invalid_vary_is_rejected(command, vary, message):
    assert message in run_command(*command, f"--vary={vary}", status=2).stderr
