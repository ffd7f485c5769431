"""The detection job with a method that costs nothing, to measure the pipeline's overhead.

python -m tests.support.trivial INPUT OUTPUT
"""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

from toxspans import Detection, Detector, Word
from toxspans.distributed.detection import job
from toxspans.methods import parse_method_settings
from toxspans.methods.base import Method, MethodSettings
from toxspans.methods.model_lookup import find_method_model
from toxspans.readers.comments import InputSettings


class KeywordMethod(Method[MethodSettings]):
    """Marks the first "idiot" of a text."""

    def __init__(self, settings: MethodSettings, thread_count: int) -> None:
        source = find_method_model(settings.method, settings.scorer)
        self._resolve_settings(settings, source)

    def score(self, texts: Sequence[str]) -> Iterator[Detection]:
        for text in texts:
            start = text.find("idiot")
            yield Detection(text=text, words=[Word(start, start + 5, 1)] if start >= 0 else [])


class KeywordDetector(Detector):
    """A detector that uses `KeywordMethod`, whatever its settings."""

    @classmethod
    def _load_method(cls, settings: MethodSettings, thread_count: int) -> Method[Any]:
        return KeywordMethod(settings, thread_count)


if __name__ == "__main__":
    # Workers can import a class from this module's name, but not from __main__.
    from tests.support import trivial

    job.run_detection(
        InputSettings(input=sys.argv[1]),
        job.JobSettings(output=sys.argv[2]),
        parse_method_settings({}),
        trivial.KeywordDetector,
    )
