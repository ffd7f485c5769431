"""Compares our training loop with the transformers Trainer's defaults, on the same tagger."""

import math
from pathlib import Path

import transformers

from benchmarks.common import Metrics, run_parts, time_call
from benchmarks.data import get_civilann_file
from toxspans.training.settings import TaggerSettings, parse_task_settings
from toxspans.training.splits import read_splits, sample_rows
from toxspans.training.tasks import prepare_training, train_in_process

_OPTIONS = {"frozen_layers": 8, "train_size": 500, "epochs": 3, "min_steps": 0, "batch_tokens": 512}
_LEARNING_RATE = 2e-4
"""Our batches are larger than the Trainer's, and our single logit learns slower than its two."""
_IGNORED_LABEL = -100


def measure_training(data_directory: Path, temp_directory: Path) -> Metrics:
    """Return each loop's tokens per second and dev metrics. Our time includes model loading."""
    options = {"train": get_civilann_file(data_directory, "train"), "learning_rate": _LEARNING_RATE}
    settings = parse_task_settings(TaggerSettings, _OPTIONS | options)
    train, dev = read_splits(settings.data)
    plan, table = prepare_training(settings, train, [])
    model, seconds = time_call(train_in_process, plan, table)
    dev_metrics = model.evaluate(dev).metrics

    base_model = plan.recipe.find_base_model(weights=True).directory
    transformers.set_seed(0)
    network = transformers.AutoModelForTokenClassification.from_pretrained(base_model)
    for module in plan.recipe.get_frozen_modules(network):
        module.requires_grad_(False)
    examples = plan.recipe.encode_examples(sample_rows(train, settings.training.train_size, 0))
    rows = [
        {
            "input_ids": token_ids,
            "labels": [_IGNORED_LABEL if math.isnan(target) else int(target) for target in targets],
        }
        for token_ids, targets, *_ in examples
    ]
    tokenizer = transformers.AutoTokenizer.from_pretrained(base_model)
    collator = transformers.DataCollatorForTokenClassification(tokenizer)
    arguments = transformers.TrainingArguments(str(temp_directory))
    _, trainer_seconds = time_call(transformers.Trainer(network, arguments, collator, rows).train)

    # The difference of a softmax's two logits is our logit, so the same code can score both models.
    state = network.state_dict()
    state |= {name: state[name].diff(dim=0) for name in ("classifier.weight", "classifier.bias")}
    model.network.load_state_dict(state)
    trainer_metrics = model.evaluate(dev).metrics
    token_count = settings.training.epochs * sum(len(row["input_ids"]) for row in rows)
    return {
        "tokens": token_count,
        "ours": {"tokens_per_second": token_count / seconds, "dev": dev_metrics},
        "trainer": {"tokens_per_second": token_count / trainer_seconds, "dev": trainer_metrics},
        "gain": trainer_seconds / seconds,
    }


if __name__ == "__main__":
    run_parts(__doc__, measure_training)
