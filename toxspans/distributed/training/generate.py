"""Generates labelled comments and measures a tagger's gain from them (Katsiolis, 2020, ch. 4)."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from toxspans.datasets.labelled import read_span_rows, write_span_rows
from toxspans.distributed.output import SWEEP_FILES, OutputSettings, lock_output
from toxspans.distributed.runtime import connect_ray
from toxspans.distributed.settings import WorkerSettings
from toxspans.distributed.training.model_directory import describe_request, is_trained
from toxspans.distributed.training.sweep_training import Variant, train_variants
from toxspans.distributed.training.train import fit_model, resolve_base_model
from toxspans.errors import ToxspansError
from toxspans.settings import Settings, flatten_settings, replace_options, setting
from toxspans.storage.location import Location
from toxspans.storage.resume import TRAINING_STATE_DIRECTORY, RunState
from toxspans.training.settings import TaggerSettings, TaskSettings, parse_task_settings
from toxspans.training.splits import Rows, read_rows, read_splits, sample_rows

if TYPE_CHECKING:
    from toxspans.distributed.cluster import WorkerGroup

# With 500 real comments and 432 generated ones, these give the thesis's five training set sizes.
_REAL_FRACTIONS = (0.4, 0.6, 1)
_GENERATED_FRACTIONS = (200 / 432, 1)
_GENERATED_FILE = "generated.jsonl"
_OUTPUT_FILES = (*SWEEP_FILES, "seed-*/real.jsonl", "seed-*/generat*.json*", "seed-*/generator/*")


@dataclass(frozen=True, kw_only=True)
class GenerationSettings(Settings):
    """The options of `generate-data`, other than those of its language model."""

    real: int = setting(500, "comments of --train to fine-tune the language model on", low=1)
    count: int = setting(432, "comments to generate", low=1)
    seeds: int = setting(3, "repetitions, each with another sample of real comments", low=1)
    curve: bool = setting(True, "train taggers with and without the generated comments")
    test: str | None = setting(None, "a labelled file to evaluate the taggers on, as well as --dev")
    tagger_model: str | None = setting(None, "the taggers' --base-model")
    tagger_learning_rate: float | None = setting(
        None, "the taggers' --learning-rate", low=0, high=1
    )


def run_generation(
    generation: GenerationSettings,
    settings: TaskSettings,
    output: OutputSettings,
    workers: WorkerSettings,
) -> list[dict[str, Any]]:
    """For each seed, fine-tune the language model of `settings` and write its comments to `output`.

    Returns:
        The rows of the taggers' learning curve, or none if `generation.curve` is off.

    Raises:
        ToxspansError: The data is invalid or too small, the directory holds other results,
            training failed, or too few generated comments are usable.
    """
    from toxspans.reports.sweep_report import write_comparison

    if settings.training.train_size:
        raise ToxspansError("--train-size does not apply here: use --real")
    # A run with --no-curve is the first part of the same request with the curve.
    options = settings.describe() | flatten_settings(replace(generation, curve=True))
    request = describe_request("generate-data", options)
    test = read_rows(generation.test, settings.data) if generation.test else []
    train, dev = read_splits(settings.data, test)
    # The curve's control replaces the generated comments with as many additional real ones.
    sample_size = generation.real + (generation.count if generation.curve else 0)
    seeds = range(settings.training.seed, settings.training.seed + generation.seeds)
    samples = {seed: sample_rows(train, sample_size, seed) for seed in seeds}
    tagger_options = {
        "base_model": generation.tagger_model,
        "learning_rate": generation.tagger_learning_rate,
        "min_steps": settings.training.min_steps,
    }
    with lock_output(output) as (directory, check_lock):
        run_state = RunState(directory, request, _OUTPUT_FILES, output.overwrite)
        with connect_ray(None):
            from toxspans.distributed.cluster import wait_for_workers

            group = wait_for_workers(workers, directory, resolve_base_model(settings))
            run_state.begin_run()
            trials, curve_points = [], []
            for seed, sample in samples.items():
                real, seed_directory = sample[: generation.real], directory / f"seed-{seed}"
                if not (seed_directory / _GENERATED_FILE).is_file():
                    seeded = replace_options(settings, {"seed": seed})
                    _train_generator(seeded, real, seed_directory, group, check_lock)
                    _write_comments(
                        generation.count, real + dev + test, seed, seed_directory, group
                    )
                generated = read_span_rows(seed_directory / _GENERATED_FILE)
                tagger = parse_task_settings(TaggerSettings, tagger_options | {"seed": seed})
                for name, (label, rows) in _build_training_sets(real, generated, sample).items():
                    trials.append((Variant({"data": name, "seed": seed}, tagger), rows))
                    curve_points.append({"comments": len(rows), "data": label, "seed": seed})
            (directory / TRAINING_STATE_DIRECTORY).delete()
            if not generation.curve:
                return []
            records = train_variants(trials, dev, test, directory, workers)
        return write_comparison(directory, curve_points, records)


def _train_generator(
    settings: TaskSettings,
    real: Rows,
    directory: Location,
    group: WorkerGroup,
    check_lock: Callable[[], None],
) -> None:
    from toxspans.training.tasks import prepare_training

    write_span_rows(directory / "real.jsonl", real)
    if not is_trained(model_directory := directory / "generator"):
        fit_model(*prepare_training(settings, real, []), model_directory, group, check_lock)


def _write_comments(
    count: int, known_rows: Rows, seed: int, directory: Location, group: WorkerGroup
) -> None:
    from toxspans.distributed.cluster import run_on_worker

    model, known_texts = str(directory / "generator"), [row.text for row in known_rows]

    def sample_comments() -> tuple[Rows, dict[str, int]]:
        import torch

        from toxspans.training.generation.generator import generate_comments

        torch.set_num_threads(group.cpu_count)
        return generate_comments(model, count, known_texts, seed, torch.device(group.device))

    rows, outcomes = run_on_worker(group.device, sample_comments, group.cpu_count)
    (directory / "generation.json").write(json.dumps(outcomes).encode())
    write_span_rows(directory / _GENERATED_FILE, rows, origin="model-written and model-labelled")


def _build_training_sets(real: Rows, generated: Rows, control: Rows) -> dict[str, tuple[str, Rows]]:
    """Return the curve label and the rows of each tagger's training set, by the set's name."""
    mixtures: list[tuple[Rows, Rows]] = [
        *((real[: max(1, round(fraction * len(real)))], []) for fraction in _REAL_FRACTIONS),
        *(
            (real, generated[: round(fraction * len(generated))])
            for fraction in _GENERATED_FRACTIONS
        ),
        (control, []),
    ]
    return {
        f"{len(real_rows)}-real-{len(generated_rows)}-generated": (
            "real and generated" if generated_rows else "real",
            real_rows + generated_rows,
        )
        for real_rows, generated_rows in mixtures
    }
