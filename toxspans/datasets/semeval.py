"""Reads and writes the predictions files of SemEval-2021 Task 5."""

from collections.abc import Iterable, Set

from toxspans.datasets.labelled import SpanRow
from toxspans.datasets.offsets import parse_offsets
from toxspans.errors import ToxspansError
from toxspans.storage.location import Location


def format_predictions(predictions: Iterable[Set[int]]) -> bytes:
    """Return the content of a predictions file, given the toxic offsets of each comment."""
    return "".join(format_prediction_line(*pair) + "\n" for pair in enumerate(predictions)).encode()


def format_prediction_line(index: int, offsets: Iterable[int]) -> str:
    """Return `index<TAB>[offsets]`, without a line break."""
    return f"{index}\t{sorted(offsets)}"


def read_predictions(file: Location, gold: list[SpanRow]) -> list[frozenset[int]]:
    """Return the offsets that `file` predicts for each comment in `gold`.

    The file has one line of `index<TAB>[offsets]` for each comment, in any order. As in the
    official scorer, an offset past the end of the text is a false positive and not an error.

    Raises:
        ToxspansError: A line is malformed, or an index is repeated, out of range or missing.
    """
    predictions: dict[int, frozenset[int]] = {}
    for number, line in enumerate(file.read().decode("utf-8-sig", "replace").splitlines(), 1):
        if not line.strip():
            continue
        index, _, offsets = (part.strip() for part in line.partition("\t"))
        try:
            if not index.isdecimal():
                raise ToxspansError("expected an index, a tab and a list of offsets")
            if int(index) in predictions or int(index) >= len(gold):
                raise ToxspansError(f"index {index} is repeated, or past the gold comments")
            predictions[int(index)] = parse_offsets(offsets)
        except ToxspansError as error:
            raise ToxspansError(f"{file}, line {number}: {error}") from None
    if len(predictions) < len(gold):
        raise ToxspansError(
            f"{file} has {len(predictions)} predictions for {len(gold)} gold comments"
        )
    return [predictions[index] for index in range(len(gold))]
