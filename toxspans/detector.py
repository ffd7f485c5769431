"""Detects toxic spans in the current process."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

from cachetools import LRUCache

from toxspans.detections import Detections
from toxspans.errors import ToxspansError
from toxspans.methods import METHODS, parse_method_settings
from toxspans.methods.base import Method, MethodSettings
from toxspans.methods.comment_filter import CommentFilter
from toxspans.settings import flatten_settings
from toxspans.severity import TOXIC_THRESHOLD
from toxspans.spans import Detection
from toxspans.text.hidden import extract_hidden_words
from toxspans.text.normalization import NormalizedText
from toxspans.text.quotes import blank_quotes

MAX_CHARACTERS = 100_000
"""A comment of this length or more gets an error instead of a result."""
_BATCH_SIZE = 256
_CACHE_SIZE = 400_000
"""In the units of `_estimate_size`: about 60 MB."""


def count_available_cpus() -> int:
    """Return the number of CPUs that this process can use, given its affinity and cgroup quota."""
    import joblib

    return int(joblib.cpu_count())


class Detector:
    """Finds the toxic spans in comments.

    Args:
        method: How words are scored, such as "tagger" or "lime". The default is the model's
            method, or "lime" for a classifier.
        model: A Hugging Face name, or a directory, local or s3://. The default is built in.
        threads: The number of CPUs to use; all by default. On the built-in engine, it never
            changes a result.
        **options: The other options of `toxspans detect`, such as `threshold`.

    Raises:
        ToxspansError: An option is invalid, the model cannot be loaded, or an extra is missing.
    """

    def __init__(
        self,
        method: str | None = None,
        model: str | os.PathLike[str] | None = None,
        *,
        threads: int | None = None,
        **options: Any,
    ) -> None:
        settings = parse_method_settings({"method": method, "model": model, **options})
        if threads is not None and threads < 1:
            raise ToxspansError(f"threads must be at least 1, not {threads}")
        self._initialize(settings, threads or count_available_cpus())

    @classmethod
    def from_settings(cls, settings: MethodSettings, thread_count: int) -> Self:
        """Create a detector from parsed `settings`, to run on `thread_count` CPUs."""
        detector = cls.__new__(cls)
        detector._initialize(settings, thread_count)
        return detector

    def _initialize(self, settings: MethodSettings, thread_count: int) -> None:
        self._method = method = self._load_method(settings, thread_count)
        needs_filter = not method.scores_comments and method.thresholds.min_toxicity > 0
        self._filter = CommentFilter(method, thread_count) if needs_filter else None

    @classmethod
    def _load_method(cls, settings: MethodSettings, thread_count: int) -> Method[Any]:
        method_type = METHODS[settings.method]
        method_type.check_dependencies(settings)
        return method_type(settings, thread_count)

    @property
    def resolved_settings(self) -> MethodSettings:
        """`settings`, as the method's dataclass."""
        settings: MethodSettings = self._method.settings
        return settings

    @property
    def settings(self) -> dict[str, Any]:
        """Every option's value: `Detector(**detector.settings)` gives the same results."""
        return flatten_settings(self.resolved_settings)

    @property
    def answers_any_threshold(self) -> bool:
        """Whether the word scores are precise enough for other thresholds."""
        return self._method.answers_any_threshold

    def detect(self, texts: Iterable[str | None] | str) -> Detections:
        """Return a detection for each of `texts`, in order.

        Args:
            texts: One text, or an iterable of texts, such as a pandas or Arrow column. The
                detection of a text that is missing or too long has an `error`.

        Raises:
            ToxspansError: `texts` is a table, a mapping or bytes.
        """
        is_pandas = hasattr(texts, "iloc")
        return Detections(self.stream(texts), getattr(texts, "index", None) if is_pandas else None)

    def stream(self, texts: Iterable[str | None] | str) -> Iterator[Detection]:
        """Like `detect`, but yield each detection when it is ready, using bounded memory."""
        if hasattr(texts, "columns") or isinstance(texts, Mapping | bytes):
            raise ToxspansError(f"expected texts or one column of them, not {type(texts).__name__}")
        if hasattr(texts, "to_pylist"):  # Iterating over an Arrow array yields scalar wrappers.
            texts = texts.to_pylist()
        if isinstance(texts, str):
            texts = [texts]
        cache = LRUCache[str, Detection](_CACHE_SIZE, getsizeof=_estimate_size)
        for batch in itertools.batched(texts, _BATCH_SIZE, strict=False):
            failures = list(map(_validate_text, batch))
            pairs = list(zip(map(str, batch), failures, strict=True))
            # Looked up in advance, because the cache can evict entries during the batch.
            detections = {text: cache.get(text) for text, failure in pairs if not failure}
            new_texts = [text for text, detection in detections.items() if not detection]
            new_detections = self._detect_valid_texts(new_texts)
            for text, failure in pairs:
                detection = failure or detections[text]
                if not detection:
                    detection = detections[text] = cache[text] = next(new_detections)
                yield _copy_detection(detection)

    def _detect_valid_texts(self, texts: list[str]) -> Iterator[Detection]:
        method, raw = self._method, self.resolved_settings.raw
        normalized_texts = [NormalizedText(text, raw=raw) for text in texts]
        english_only = list(method.coverage.languages) == ["en"]
        hidden_texts = [
            extract_hidden_words(normalized.hidden_texts, english_only=english_only)
            for normalized in normalized_texts
        ]
        abusive_texts = self._select_abusive_texts(hidden_texts)
        results = (self._filter or method).score(
            [normalized.text for normalized in normalized_texts]
        )
        for text, normalized, hidden_text, result in zip(
            texts, normalized_texts, hidden_texts, results, strict=True
        ):
            flags = method.coverage.compute_flags(text, normalized.text)
            detection = Detection(
                text=text,
                toxicity=result.toxicity,
                labels=result.labels,
                words=result.words and normalized.map_words_to_original(result.words),
                flags=[*flags, "hidden"] if hidden_text in abusive_texts else flags,
            )
            detection = method.thresholds.apply(detection, raw=raw)
            if not raw and any(span.quoted for span in detection.spans):
                detection = self._rescore_unquoted_text(text, detection)
            yield detection

    def _select_abusive_texts(self, hidden_texts: list[str]) -> set[str]:
        """Return the `hidden_texts` that are toxic or, if they get no toxicity, have a span."""
        texts = list(dict.fromkeys(filter(None, hidden_texts)))
        if not texts:
            return set()
        thresholds = self._method.thresholds
        min_toxicity = max(thresholds.min_toxicity, TOXIC_THRESHOLD)
        return {
            text
            for text, result in zip(texts, (self._filter or self._method).score(texts), strict=True)
            if (
                thresholds.apply(result, raw=True).spans
                if result.toxicity is None
                else result.toxicity >= min_toxicity
            )
        }

    def _rescore_unquoted_text(self, text: str, detection: Detection) -> Detection:
        """Score the author's words alone, because a toxic quote can draw the scores from them."""
        unquoted_text = blank_quotes(text)
        if unquoted_text.isspace():
            return detection
        (unquoted,) = self._detect_valid_texts([unquoted_text])
        if not unquoted.spans:
            return detection
        quoted_words = [
            word for word in detection.words or () if unquoted_text[word.start : word.end].isspace()
        ]
        labels = {
            name: max(score, unquoted.labels.get(name, 0))
            for name, score in detection.labels.items()
        }
        merged = replace(
            detection,
            toxicity=detection.toxicity and max(detection.toxicity, unquoted.toxicity or 0),
            labels=labels,
            words=sorted([*quoted_words, *(unquoted.words or ())], key=lambda word: word.start),
        )
        return self._method.thresholds.apply(merged, raw=False)


def _estimate_size(detection: Detection) -> int:
    """Return the memory that `detection` uses, in multiples of the size of a `Word`."""
    return 6 + len(detection.words or ()) + len(detection.text or "") // 100


def _copy_detection(detection: Detection) -> Detection:
    """Copy the mutable fields, so that a caller's changes do not affect duplicate texts."""
    return replace(
        detection,
        labels=detection.labels.copy(),
        spans=detection.spans.copy(),
        words=None if detection.words is None else detection.words.copy(),
        flags=detection.flags.copy(),
    )


def _validate_text(text: object) -> Detection | None:
    """Return a detection with an `error` if `text` cannot be scored, else None."""
    if not isinstance(text, str):
        if text is None or str(text) in ("nan", "<NA>"):  # The missing values of pandas.
            return Detection(text=None, error="the text is missing")
        return Detection(text=None, error=f"expected text, not {type(text).__name__}")
    if len(text) >= MAX_CHARACTERS:
        error = f"the text has {len(text):,} characters; it must be under {MAX_CHARACTERS:,}"
        return Detection(text=text, error=error)
    return None
