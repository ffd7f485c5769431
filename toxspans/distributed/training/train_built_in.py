"""The job that builds the built-in model: train a teacher, label, distil and calibrate.

Each stage leaves its result in the output directory, so a rerun resumes after the last one.
"""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from toxspans.datasets.probabilities import make_text_key
from toxspans.distributed.output import OutputSettings, lock_output
from toxspans.distributed.runtime import connect_ray
from toxspans.distributed.settings import WorkerSettings
from toxspans.distributed.training.model_directory import (
    MODEL_FILES,
    capture_files,
    is_trained,
    write_model,
)
from toxspans.distributed.training.train import fit_model
from toxspans.errors import ToxspansError
from toxspans.models import card
from toxspans.models.built_in import unpack_model
from toxspans.models.scorer import Scorer
from toxspans.models.settings import ModelSettings
from toxspans.models.source import find_model
from toxspans.progress import log_warning
from toxspans.settings import flatten_settings
from toxspans.storage.location import Location
from toxspans.storage.parquet import read_parquet, write_parquet
from toxspans.storage.resume import TRAINING_STATE_DIRECTORY, RunState
from toxspans.training.built_in.calibration import calibrate_model
from toxspans.training.built_in.continuation import make_continuation_examples, sample_corpus
from toxspans.training.built_in.corpus import Corpus, list_data_files, read_corpus
from toxspans.training.built_in.settings import LARGE_ENCODER, BuiltInSettings
from toxspans.training.built_in.student import make_student_examples, read_teacher_labels
from toxspans.training.built_in.teacher import LABEL_SCHEMA, label_texts, make_teacher_examples
from toxspans.training.distil.example import DistillationExample
from toxspans.training.distil.model_written import compute_fingerprint, read_model_written
from toxspans.training.settings import JointSettings, parse_task_settings

if TYPE_CHECKING:
    from toxspans.distributed.cluster import WorkerGroup

type _ExampleSource = Callable[[], list[DistillationExample]]

_LABELS_FILE = "teacher-labels.parquet"
_OUTPUT_FILES = (
    _LABELS_FILE,
    *("labels/*", "packed/*"),
    *(
        f"{stage}/{name}"
        for stage in ("teacher", "base", "student", "model")
        for name in MODEL_FILES
    ),
)
_COMMENTS_PER_TASK = 35_000
_GPU_SHARE = 0.125
"""Labelling is bound by tokenization, so several tasks share a GPU."""
_MIN_ROW_TOKENS = 32
"""Otherwise all the shortest comments would fall into a few batches, and get few steps."""
_LARGE_HIDDEN_SIZE = 1024
_GPU_BATCH_TOKENS = {"teacher": 8192, "student": 24576}
_CPU_BATCH_TOKENS = 1024


def run_built_in_training(
    settings: BuiltInSettings, output: OutputSettings, workers: WorkerSettings
) -> dict[str, Any]:
    """Build the model into `model/` and `packed/` of the output directory, and return its card.

    Raises:
        ToxspansError: The data is missing, or the output holds another run.
    """
    if settings.data is None:
        raise ToxspansError("--data is needed: the output of fetch-data --built-in")
    data = Location.parse(settings.data)
    request = {"job": "train-built-in", **flatten_settings(settings)}
    request["data"] = [
        compute_fingerprint(),
        *(file.compute_fingerprint() for file in list_data_files(data)),
    ]
    request["base_model"] = find_model(settings.base_model, weights=False).revision
    if settings.teacher_labels:
        request["teacher_labels"] = _find_labels(settings.teacher_labels).compute_fingerprint()
    with lock_output(output) as (directory, check_lock):
        state = RunState(directory, request, _OUTPUT_FILES, output.overwrite)
        if not (state.is_resumed and is_trained(directory / "model")):
            corpus = read_corpus(data, settings.train_size)
            with connect_ray(None):
                from toxspans.distributed import cluster

                group = cluster.wait_for_workers(workers, directory, None)
                state.begin_run()
                _Job(settings, corpus, directory, group, check_lock).run()
        (directory / TRAINING_STATE_DIRECTORY).delete()
        return card.read_card(directory / "model")


def _find_labels(name: str) -> Location:
    if not (file := Location.parse(name)).is_file():
        raise ToxspansError(f"there is no file {file}")
    return file


@dataclass(frozen=True)
class _Job:
    settings: BuiltInSettings
    corpus: Corpus
    directory: Location
    group: WorkerGroup
    check_lock: Callable[[], None]

    def run(self) -> None:
        if not is_trained(self.directory / "student"):
            if self._is_continued:
                self._train_student(self._make_continuation_sources())
            else:
                self._train_student(self._make_student_sources(self._prepare_labels()))
        self._calibrate()

    @property
    def _is_continued(self) -> bool:
        has_teacher = self.settings.teacher_labels or self.settings.teacher_model
        return not has_teacher and find_model(self.settings.base_model, weights=False).is_joint

    def _prepare_labels(self) -> Location:
        if self.settings.teacher_labels:
            return _find_labels(self.settings.teacher_labels)
        if not (labels := self.directory / _LABELS_FILE).is_file():
            self._train_teacher()
            self._write_labels(labels)
        return labels

    @cached_property
    def _written(self) -> list[DistillationExample]:
        return read_model_written("train")[: self.settings.train_size]

    def _train_teacher(self) -> None:
        if is_trained(self.directory / "teacher"):
            return
        settings = self.settings
        default = LARGE_ENCODER if self.group.on_gpus else settings.base_model
        encoder = find_model(settings.teacher_model or default, weights=False)
        is_large = encoder.config.get("hidden_size", 0) >= _LARGE_HIDDEN_SIZE
        learning_rate = settings.teacher_learning_rate or (2e-5 if is_large else 1e-4)
        examples = make_teacher_examples(self.corpus, self._written)
        sources = [examples[part].copy for part in _make_task_slices(len(examples))]
        self._fit(
            "teacher", encoder.name, settings.teacher_epochs, learning_rate, examples[-1:], sources
        )

    def _write_labels(self, file: Location) -> None:
        from toxspans.distributed.tasks import map_tasks

        # The dev texts are labelled too, so that the teacher can be scored without its weights.
        written = [example.text for example in read_model_written("dev")]
        texts = list(dict.fromkeys(self.corpus.train_texts + self.corpus.dev_texts + written))
        log_warning(f"Labelling {len(texts):,} comments with the teacher")
        model = ModelSettings(model=str(self.directory / "teacher"), device=self.group.device)
        starts = range(0, len(texts), _COMMENTS_PER_TASK)
        parts = {
            self.directory / "labels" / f"{start}.parquet": texts[
                start : start + _COMMENTS_PER_TASK
            ]
            for start in starts
        }
        calls = [
            partial(_label_part, model, *item) for item in parts.items() if not item[0].is_file()
        ]
        map_tasks(calls, _GPU_SHARE if self.group.on_gpus else 0)
        write_parquet(pa.concat_tables(read_parquet(part.read()) for part in parts), file)
        (self.directory / "labels").delete()

    def _make_continuation_sources(self) -> list[_ExampleSource]:
        sample = sample_corpus(self.corpus, self.settings.seed)
        base_model = find_model(self.settings.base_model, weights=False).name
        parts = [sample[part] for part in _make_task_slices(len(sample))]
        return self._bind_parts(partial(make_continuation_examples, base_model), parts)

    def _make_student_sources(self, labels_file: Location) -> list[_ExampleSource]:
        table = _match_labels(labels_file, self.corpus.train_texts)
        parts = [table[part] for part in _make_task_slices(len(table))]
        return self._bind_parts(_make_student_part, parts)

    def _bind_parts(
        self, make_examples: Callable[..., list[DistillationExample]], parts: Sequence[object]
    ) -> list[_ExampleSource]:
        """Bind `make_examples` to each part, the model-written examples, a share and a seed."""
        share, first_seed = 1 / len(parts), self.settings.seed * len(parts)
        return [
            partial(make_examples, part, self._written, share, first_seed + index)
            for index, part in enumerate(parts)
        ]

    def _train_student(self, sources: Sequence[_ExampleSource]) -> None:
        from toxspans.training.built_in.recipe import add_emoji_tokens

        settings, base = self.settings, self.directory / "base"
        if not is_trained(base):
            texts = [*self.corpus.train_texts, *(example.text for example in self._written)]
            save = partial(add_emoji_tokens, find_model(settings.base_model), texts)
            write_model(base, capture_files(save))
        learning_rate = settings.learning_rate or (3e-4 if self.group.on_gpus else 1e-4)
        self._fit("student", str(base), settings.epochs, learning_rate, self._written, sources)

    def _fit(
        self,
        stage: str,
        base_model: str,
        epochs: int,
        learning_rate: float,
        label_examples: list[DistillationExample],
        sources: Sequence[_ExampleSource],
    ) -> None:
        """Train on the examples of `sources`, with the outputs that `label_examples` have."""
        from toxspans.distributed.tasks import map_tasks
        from toxspans.training.batches import assign_batches, build_example_table
        from toxspans.training.built_in.recipe import MultiHeadRecipe
        from toxspans.training.tasks import TrainingPlan

        log_warning(f"Training the {stage}")
        batch_tokens = self.settings.batch_tokens or (
            _GPU_BATCH_TOKENS[stage] if self.group.on_gpus else _CPU_BATCH_TOKENS
        )
        options = {"base_model": base_model, "epochs": epochs, "learning_rate": learning_rate}
        options |= {"batch_tokens": batch_tokens, "seed": self.settings.seed}
        recipe = MultiHeadRecipe(parse_task_settings(JointSettings, options), label_examples)

        def encode(source: _ExampleSource) -> tuple[int, pa.Table]:
            examples = source()
            return len(examples), build_example_table(recipe.encode_examples(examples))

        counts, tables = zip(
            *map_tasks([partial(encode, source) for source in sources]), strict=True
        )
        table, totals = assign_batches(
            pa.concat_tables(tables), batch_tokens, self.settings.seed, _MIN_ROW_TOKENS
        )
        plan = TrainingPlan(recipe, totals, sum(counts), ["en"], dev=[])
        fit_model(plan, table, self.directory / stage, self.group, self.check_lock)

    def _calibrate(self) -> None:
        from toxspans.distributed.cluster import run_on_worker

        log_warning("Calibrating the student")
        # SemEval's test spans have more raters than its training spans, as these comments do.
        unanimous = [example for example in self.corpus.span_dev if example.weight == 1]
        written = [example for example in read_model_written("dev") if example.spans]
        dev_sets = [
            examples for examples in (unanimous, written[: self.settings.train_size]) if examples
        ]
        student = str(self.directory / "student")
        base = str(self.directory / "base") if self._is_continued else None
        save = partial(
            calibrate_model, student, base, self.corpus.clean_dev, self.settings, dev_sets
        )
        files = run_on_worker("cpu", partial(capture_files, save))
        self.check_lock()
        write_model(self.directory / "packed", files)
        with tempfile.TemporaryDirectory() as scratch:
            write_model(Location.parse(scratch), files)
            unpacked = unpack_model(Path(scratch))
        write_model(
            self.directory / "model", {file.name: file.read_bytes() for file in unpacked.iterdir()}
        )


def _make_task_slices(row_count: int) -> list[slice]:
    """Return interleaved slices of at most `_COMMENTS_PER_TASK` rows each."""
    task_count = -(-row_count // _COMMENTS_PER_TASK)
    return [slice(index, None, task_count) for index in range(task_count)]


def _label_part(model: ModelSettings, file: Location, texts: list[str]) -> None:
    write_parquet(label_texts(Scorer(model), texts), file)


def _match_labels(file: Location, texts: Sequence[str]) -> pa.Table:
    """Return the rows of `file` for those `texts` that it has, with a `text` column."""
    try:
        labels = read_parquet(file.read()).cast(LABEL_SCHEMA)
    except ValueError, pa.ArrowException:
        raise ToxspansError(f"{file} is not the teacher-labels.parquet of train-built-in") from None
    indices = pc.index_in(pa.array(map(make_text_key, texts), pa.binary(8)), labels["key"])
    table = labels.take(indices).append_column("text", [texts]).filter(indices.is_valid())
    if not len(table):
        raise ToxspansError(f"{file} has labels for none of the comments in --data")
    if indices.null_count:
        log_warning(f"Skipped {indices.null_count:,} comments that {file} has no labels for")
    return table


def _make_student_part(
    table: pa.Table, written: list[DistillationExample], share: float, seed: int
) -> list[DistillationExample]:
    return make_student_examples(list(read_teacher_labels(table)), written, share, seed)
