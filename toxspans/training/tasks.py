"""The steps from settings and labelled rows to a model directory: prepare, train and save."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import torch

from toxspans.errors import ToxspansError
from toxspans.models import card
from toxspans.models.transformers_context import silence_transformers
from toxspans.storage.location import Location
from toxspans.text.languages import detect_dataset_languages
from toxspans.training.batches import DatasetTotals, assign_batches, build_example_table
from toxspans.training.distil.fine_tuning import ReplayRecipe
from toxspans.training.distil.joint import JointRecipe
from toxspans.training.distil.joint_base import has_joint_base
from toxspans.training.generation.generator import GeneratorRecipe
from toxspans.training.loop import TrainingContext, TrainingLoop
from toxspans.training.recipes.classifiers import BertClassifierRecipe, BiLstmClassifierRecipe
from toxspans.training.recipes.components import BertLstmRecipe, SiameseRecipe, SpanRecipe
from toxspans.training.recipes.recipe import LABEL, Recipe
from toxspans.training.recipes.tagger import TaggerRecipe
from toxspans.training.settings import TaskSettings
from toxspans.training.splits import Rows, sample_rows

type RecipeFactory = Callable[[TaskSettings, Rows], Recipe]


def _create_joint_recipe(settings: TaskSettings, train: Rows) -> Recipe:
    return (ReplayRecipe if has_joint_base(settings) else JointRecipe)(settings, train)


_RECIPES: dict[str, dict[str, RecipeFactory]] = {
    "classifier": {"bert": BertClassifierRecipe, "bilstm": BiLstmClassifierRecipe},
    "tagger": {
        "bert": TaggerRecipe,
        "span": SpanRecipe,
        "siamese": SiameseRecipe,
        "bert-lstm": BertLstmRecipe,
    },
    "joint": {"bert": _create_joint_recipe},
    "generator": {"gpt": GeneratorRecipe},
}


@dataclass(frozen=True)
class TrainingPlan:
    """Everything that a worker needs, except its shard of the examples."""

    recipe: Recipe
    totals: DatasetTotals
    train_row_count: int
    languages: list[str]
    dev: Rows


def prepare_training(
    settings: TaskSettings, train: Rows, dev: Rows, make_recipe: RecipeFactory | None = None
) -> tuple[TrainingPlan, pa.Table]:
    """Sample, encode and batch the training rows.

    Args:
        settings: The task, its architecture and its hyperparameters.
        train: The training rows.
        dev: The rows that select the best weights. May be empty.
        make_recipe: Replaces the recipe that is registered for the task and architecture.

    Returns:
        The plan, and the table of encoded examples.

    Raises:
        ToxspansError: The base model is unusable, or no example has a positive weight.
    """
    seed = settings.training.seed
    train = sample_rows(train, settings.training.train_size, seed)
    with silence_transformers():
        recipe = (make_recipe or _RECIPES[settings.TASK][settings.architecture])(settings, train)
        examples = build_example_table(recipe.encode_training_examples(train))
    table, totals = assign_batches(examples, settings.training.batch_tokens, seed)
    if not totals.weight:
        raise ToxspansError("there is nothing to learn: every comment is empty or has weight 0")
    languages = detect_dataset_languages([row.text for row in train])
    return TrainingPlan(recipe, totals, len(train), languages, dev), table


def train_in_process(
    plan: TrainingPlan, table: pa.Table, context: TrainingContext | None = None
) -> TrainingLoop:
    """Train on `table` as a single worker, by default on the CPU, and return the finished loop."""
    context = context or TrainingContext(torch.device("cpu"))
    loop = TrainingLoop(plan.recipe, table, plan.totals, context)
    loop.run(plan.dev)
    return loop


def save_model(plan: TrainingPlan, loop: TrainingLoop, directory: Location) -> None:
    """Write the network of the finished `loop`, its tokenizer and its card to `directory`."""
    content = card.build_card(plan.recipe.settings.TASK, plan.recipe.describe(), plan.languages)
    content["training"] = {"comments": plan.train_row_count, **loop.record}
    if loop.best:
        content["dev"] = {"comments": len(plan.dev), **loop.best.metrics}
        content["thresholds"] = {LABEL: plan.recipe.get_default_thresholds(loop.best)}
    with tempfile.TemporaryDirectory() as temporary_directory:
        with silence_transformers():
            plan.recipe.save(loop.network, Path(temporary_directory))
        files = {file.name: file for file in Path(temporary_directory).iterdir()}
        content = plan.recipe.complete_card(content, Path(temporary_directory), plan.dev)
        card.write_card(directory, content)
        for name in card.sort_for_writing(files):
            (directory / name).write(pa.memory_map(str(files[name])).read_buffer())
