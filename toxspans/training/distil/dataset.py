"""Reads what `distil` learns from: teachers' results, marked spans and labelled comments."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from toxspans.datasets.labelled import ScoreRow, read_rater_rows, read_score_rows, read_span_rows
from toxspans.errors import ToxspansError
from toxspans.methods.model_lookup import EXPLAINERS
from toxspans.progress import log_warning
from toxspans.results.store import Results
from toxspans.spans import FLAGS
from toxspans.storage.location import Location
from toxspans.training.distil.example import (
    MAX_HARMLESS_TOXICITY,
    DistillationExample,
    SoftLabel,
    collect_types,
)
from toxspans.training.distil.obfuscation import make_obfuscated_copies
from toxspans.training.distil.pairs import make_paired_copies
from toxspans.training.settings import DistilDataSettings
from toxspans.training.splits import remove_overlap, split_dev_rows

MIN_DEV_ROWS = 100
"""With fewer dev comments, the 95% interval of a score is wider than about 0.1 on each side."""
_MAX_TYPES = 20


def open_teacher_results(names: str | None) -> list[Results]:
    """Open the comma-separated result directories in `names`."""
    return [Results(Location.parse(name)) for name in (names or "").split(",") if name]


def read_examples(
    data: DistilDataSettings, seed: int
) -> tuple[list[DistillationExample], list[DistillationExample]]:
    """Return the training examples, with augmented copies drawn by `seed`, and the dev examples.

    Where a text has both, labels from a file take precedence over a teacher's.

    Raises:
        ToxspansError: A file is invalid, or a split has no span.
    """
    if not (data.teacher or data.train):
        raise ToxspansError("--teacher or --train is needed")
    train = _read_training_examples(data)
    tagged = [example for example in train if example.spans is not None]
    dev = _read_dev_examples(data)
    if not data.dev:
        dev = split_dev_rows(tagged) + dev
    train = remove_overlap(train, dev, "training", "--dev" if data.dev else None)
    for name, examples in (("training", train), ("dev", dev)):
        if not any(example.offsets for example in examples):
            raise ToxspansError(f"none of the {len(examples)} {name} comments has a span")
    train = _fill_toxicity(train)
    return train + augment_examples(train, data, seed), dev


def read_corrections(
    data: DistilDataSettings,
) -> tuple[list[DistillationExample], list[DistillationExample]]:
    """Return the training and dev examples that fine-tune a joint model. None needs a span.

    Examples are held out only if there is no dev file and that gives at least `MIN_DEV_ROWS`.

    Raises:
        ToxspansError: A file is invalid, or there is no training example.
    """
    if not (data.teacher or data.train or data.comments):
        raise ToxspansError("--teacher, --train or --comments is needed")
    train, dev = _read_training_examples(data), _read_dev_examples(data)
    flag = "the dev files" if dev else None
    if not dev and len(held_out := split_dev_rows(train)) >= MIN_DEV_ROWS:
        dev = held_out
    if not (train := remove_overlap(train, dev, "training", flag)):
        raise ToxspansError("no training comment is left: each is skipped or in a dev file")
    return _fill_toxicity(train), _fill_toxicity(dev)


def augment_examples(
    examples: Sequence[DistillationExample], data: DistilDataSettings, seed: int
) -> list[DistillationExample]:
    """Return the copies of `examples` that `data.disguised` and `data.paired` request."""
    marked_count = sum(bool(example.offsets) for example in examples)
    copies = make_obfuscated_copies(examples, data.disguised * marked_count, seed)
    return copies + make_paired_copies(examples, data.paired * marked_count, seed)


def _read_training_examples(data: DistilDataSettings) -> list[DistillationExample]:
    by_text = {example.text: example for example in _average_teachers(data.teacher)}
    if data.train:
        rater_rows = _read_spans(read_rater_rows, data.train, data)
        by_text |= {row.text: DistillationExample.from_raters(row) for row in rater_rows}
    for row in _read_scores(data.comments, data, data.weight_column):
        example = by_text.get(row.text, DistillationExample(row.text))
        spans = () if row.target < MAX_HARMLESS_TOXICITY else example.spans
        by_text[row.text] = replace(example, toxicity=row.target, weight=row.weight, spans=spans)
    if len(types := collect_types(by_text.values())) > _MAX_TYPES:
        raise ToxspansError(f"the spans have {len(types)} types; the maximum is {_MAX_TYPES}")
    return list(by_text.values())


def _read_dev_examples(data: DistilDataSettings) -> list[DistillationExample]:
    span_rows = _read_spans(read_span_rows, data.dev, data) if data.dev else []
    return [
        DistillationExample(row.text, spans=tuple(SoftLabel(i, i + 1, 1) for i in row.offsets))
        for row in span_rows
    ] + [DistillationExample(row.text, row.target) for row in _read_scores(data.dev_comments, data)]


def _read_spans[Row](
    read_rows: Callable[..., list[Row]], path: str, data: DistilDataSettings
) -> list[Row]:
    warn = log_warning if data.skip_bad_rows else None
    return read_rows(Location.parse(path), data.text_column, data.spans_column, data.encoding, warn)


def _read_scores(
    path: str | None, data: DistilDataSettings, weight_column: str | None = None
) -> list[ScoreRow]:
    warn = log_warning if data.skip_bad_rows else None
    columns = data.text_column, data.label_column, weight_column
    return read_score_rows(Location.parse(path), *columns, data.encoding, warn) if path else []


def _fill_toxicity(examples: Sequence[DistillationExample]) -> list[DistillationExample]:
    """Set each unknown toxicity to 1 if the example has a span, else to 0."""
    return [
        replace(example, toxicity=float(bool(example.offsets)))
        if math.isnan(example.toxicity)
        else example
        for example in examples
    ]


def _average_teachers(names: str | None) -> Iterator[DistillationExample]:
    """Average the teachers that scored each text. Rows with a flag or an error are skipped."""
    outputs: dict[str, dict[int, tuple[float | None, list[SoftLabel]]]] = defaultdict(dict)
    for index, results in enumerate(open_teacher_results(names)):
        if skipped_count := sum(results.manifest.counts[name] for name in ("errors", *FLAGS)):
            log_warning(
                f"Skipped {skipped_count:,} comments of {results.directory} with a flag or an error"
            )
        for detection in results.iter_detections():
            if not detection.text or detection.error or detection.flags:
                continue
            if results.manifest.method in EXPLAINERS:
                # Attribution scores are not probabilities, so the spans are learned instead.
                labels = [SoftLabel(span.start, span.end, 1) for span in detection.spans]
            else:
                words = detection.words or ()
                labels = [SoftLabel(word.start, word.end, word.score, word.type) for word in words]
            outputs[detection.text][index] = detection.toxicity, labels
    for text, by_teacher in outputs.items():
        toxicities = [toxicity for toxicity, _ in by_teacher.values() if toxicity is not None]
        spans = tuple(
            label._replace(probability=label.probability / len(by_teacher))
            for _, labels in by_teacher.values()
            for label in labels
        )
        yield DistillationExample(text, fmean(toxicities or [math.nan]), spans)
