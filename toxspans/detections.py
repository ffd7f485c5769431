"""The result type of `Detector.detect`."""

from collections.abc import Iterable
from dataclasses import asdict, fields
from typing import Any

from toxspans.spans import Detection

_MAX_RENDERED_COUNT = 50


class Detections(list[Detection]):
    """A list of detections that converts to pandas and renders in notebooks.

    Args:
        detections: One detection for each comment.
        index: The pandas index of the comments, if they came from a Series.
    """

    def __init__(self, detections: Iterable[Detection] = (), index: Any = None) -> None:
        super().__init__(detections)
        self._index = index

    def to_pandas(self) -> Any:
        """Return a DataFrame with one row for each comment, and the input's index if it had one."""
        import pandas as pd

        rows = [asdict(detection) | {"priority": detection.priority} for detection in self]
        columns = [*(field.name for field in fields(Detection)), "priority"]
        return pd.DataFrame(rows, self._index, columns)

    def _repr_html_(self) -> str:
        html = "".join(detection._repr_html_() for detection in self[:_MAX_RENDERED_COUNT])
        if len(self) > _MAX_RENDERED_COUNT:
            html += f"<p>and {len(self) - _MAX_RENDERED_COUNT:,} more</p>"
        return html
