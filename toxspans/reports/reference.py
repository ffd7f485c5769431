"""The spans that a report compares a run with: gold spans, or those of another run."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import ClassVar, Protocol

from toxspans.datasets.labelled import SpanRow
from toxspans.errors import ToxspansError
from toxspans.evaluation.metrics import collect_offsets
from toxspans.evaluation.stored import check_gold_texts
from toxspans.results.store import Results, Row


class Reference(Protocol):
    """Supplies the reference spans of each row of a run, in one pass."""

    NAME: ClassVar[str]
    OUTCOMES: ClassVar[Sequence[str]]
    """The labels of a comment in which neither, the reference, the run, or both mark extra text.

    An optional fifth label is for a comment that the reference lacks.
    """

    def match_row(self, row: Row) -> frozenset[int] | None:
        """Return the reference offsets of the run's next `row`, or None if there are none."""

    def check_complete(self) -> None:
        """Raise ToxspansError if the reference has comments that matched no row."""


class GoldReference(Reference):
    """Matches gold `rows` by text. They may be a subset of the run, in any order."""

    NAME = "gold"
    OUTCOMES = ("hit", "miss", "false alarm", "miss and false alarm", "not in the gold file")

    def __init__(self, rows: Sequence[SpanRow]) -> None:
        self._rows, self._matched_texts = rows, set[str]()
        self._offsets_by_text: dict[str, deque[frozenset[int]]] = defaultdict(deque)
        for row in rows:
            self._offsets_by_text[row.text].append(row.offsets)

    def match_row(self, row: Row) -> frozenset[int] | None:
        """Duplicate texts match their gold rows in order. Further duplicates match the last."""
        text = row["text"] or ""
        if not (queue := self._offsets_by_text.get(text)):
            return None
        self._matched_texts.add(text)
        return queue.popleft() if len(queue) > 1 else queue[0]

    def check_complete(self) -> None:
        check_gold_texts(self._rows, self._matched_texts)


class RunReference(Reference):
    """Matches the rows of other `results` by position. Both runs must have the same texts."""

    NAME = "other run"
    OUTCOMES = ("same", "more in the other run", "more in this run", "differs both ways")

    def __init__(self, results: Results) -> None:
        self._directory, self._detections = results.directory, results.iter_detections()

    def match_row(self, row: Row) -> frozenset[int]:
        if (detection := next(self._detections, None)) is None or detection.text != row["text"]:
            raise ToxspansError(
                f"--compare {self._directory} must hold the same comments in the same order, "
                f"and differs at {row['id']}"
            )
        return collect_offsets(detection.spans)

    def check_complete(self) -> None:
        if next(self._detections, None):
            raise ToxspansError(f"--compare {self._directory} has more comments than the results")
