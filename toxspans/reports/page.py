"""Renders report.html, a self-contained page. User-supplied text is embedded only as JSON."""

import base64
import hashlib
import itertools
import json
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from toxspans.decoding.thresholds import expand_in_normalized_text
from toxspans.reports.frequent_spans import MAX_EXAMPLES_PER_SPAN
from toxspans.reports.reference import Reference
from toxspans.reports.repeats import MAX_ID_LENGTH
from toxspans.reports.spreadsheets import format_value
from toxspans.reports.summary import MAX_RANKED_ROWS, MAX_ROWS_PER_CATEGORY, Summary
from toxspans.results.manifest import Manifest
from toxspans.results.store import Results, Row, deserialize_detection
from toxspans.severity import TOXIC_THRESHOLD
from toxspans.spans import Detection, Word
from toxspans.text.quotes import find_quoted_ranges

_MAX_TEXT_LENGTH = 2000
_MAX_CELL_LENGTH = 300
_MAX_URL_LENGTH = 2000  # Larger, because a truncated URL is a broken link.
_MAX_COLUMNS = 12
_MAX_SPAN_LENGTH = 80
_MAX_SKIPPED_FILES = 200
_SCORE_DIGITS = 4
# The bits of a segment's style. page.js has the same values.
_MARKED, _QUOTED, _IN_REFERENCE = 1, 2, 4


def render_report(
    results: Results, manifest: Manifest, reference: Reference | None = None
) -> bytes:
    """Return the HTML report of a run.

    Args:
        results: The run.
        manifest: Its manifest. A job renders the report before it stores the manifest.
        reference: Gold spans or another run to compare with.

    Raises:
        ToxspansError: The results are damaged or do not match `reference`.
    """
    summary = Summary(results.iter_tables(manifest=manifest), reference)
    span_counts = summary.frequent_spans.list_counts()
    span_indices = {text: index for index, (text, _) in enumerate(span_counts)}
    data = {
        "counts": manifest.counts,
        "skippedFiles": list(itertools.islice(manifest.skipped_files.items(), _MAX_SKIPPED_FILES)),
        "skippedFileCount": len(manifest.skipped_files),
        "categories": summary.category_counts,
        "types": summary.type_counts.most_common(),
        "histogram": summary.histogram.tolist(),
        "spans": [(text[:_MAX_SPAN_LENGTH], count) for text, count in span_counts],
        "comments": [
            _serialize_comment(row, span_indices, raw=manifest.raw) for row in summary.comments
        ],
        "label": manifest.label,
        "method": manifest.method,
        # Reports are shared, so the model's path is omitted.
        "model": manifest.model.rpartition("/")[2],
        "minToxicity": manifest.thresholds.min_toxicity,
        "threshold": manifest.thresholds.threshold,
        "relativeThreshold": manifest.thresholds.relative_threshold,
        "answersAnyThreshold": manifest.answers_any_threshold,
        "reference": reference and reference.NAME,
        "outcomes": reference.OUTCOMES if reference else [],
        "limits": {
            "rankedRows": MAX_RANKED_ROWS,
            "rowsPerCategory": MAX_ROWS_PER_CATEGORY,
            "examplesPerSpan": MAX_EXAMPLES_PER_SPAN,
            "textLength": _MAX_TEXT_LENGTH,
            "columns": _MAX_COLUMNS,
            "ids": summary.max_ids,
        },
    }
    html, style, script = (
        files(__package__).joinpath(f"page.{suffix}").read_text("utf-8")
        for suffix in ("html", "css", "js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    content = json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    return html.format(style=style, script=script, digest=digest, data=content).encode()


def _serialize_comment(row: Row, span_indices: Mapping[str, int], *, raw: bool) -> dict[str, Any]:
    """Return the data of `row` for page.js.

    The script derives a comment's tags at other thresholds from `typeScores`, `maxMarkableScore`
    and `referenceScores`, which cover the whole text even if `segments` is truncated.
    """
    detection = deserialize_detection(row)
    text, words = detection.text or "", detection.words or []
    max_score = max((word.score for word in words), default=0)
    if words and not raw:
        words = expand_in_normalized_text(text, words)
    scores: list[float | None] = [None] * len(text)
    for word in sorted(words, key=lambda word: word.score):
        scores[word.start : word.end] = [round(word.score, _SCORE_DIGITS)] * (word.end - word.start)
    styles = _compute_styles(detection, scores, row.get("reference") or ())

    comment_id, repeat_ids = row["id"][:MAX_ID_LENGTH], list(row["ids"])
    if comment_id in repeat_ids:
        repeat_ids.remove(comment_id)
    # The same case mapping as in `FrequentSpans`, which differs from that of `str.lower`.
    span_texts = pc.utf8_lower(pa.array([span.text for span in detection.spans], pa.string()))
    cells = [(name, value) for name, value in (row.get("input") or {}).items() if value is not None]
    comment = {
        "id": comment_id,
        "repeats": row["repeats"],
        "repeatIds": repeat_ids,
        "priority": round(row["priority"] or 0, 6),
        "toxicity": detection.toxicity and round(detection.toxicity, 6),
        "isToxic": (detection.toxicity or 0) >= TOXIC_THRESHOLD,
        "labels": {name: round(value, 3) for name, value in detection.labels.items()},
        "flags": detection.flags,
        "error": detection.error,
        "columns": [(name, _truncate_cell(value)) for name, value in cells[:_MAX_COLUMNS]],
        "segments": _split_segments(detection, scores, styles),
        "spanIndices": [span_indices[t] for t in span_texts.to_pylist() if t in span_indices],
        "hasSpans": bool(detection.spans),
        "types": list(dict.fromkeys(span.type for span in detection.spans if span.type)),
        "typeScores": _list_type_scores(detection, words, styles),
        "maxScore": round(max_score, _SCORE_DIGITS),
        "maxMarkableScore": max((score for score in scores if score is not None), default=None),
    }
    if "outcome" in row:
        comment["outcome"] = row["outcome"]
    if row.get("reference") is not None:
        comment["referenceScores"] = _summarize_reference_scores(text, scores, styles)
    return comment


def _truncate_cell(value: Any) -> str:
    text = format_value(value)
    max_length = _MAX_URL_LENGTH if text.startswith("http") else _MAX_CELL_LENGTH
    return text if len(text) <= max_length else text[:max_length] + " …"


def _compute_styles(
    detection: Detection, scores: Sequence[float | None], reference_offsets: Sequence[int]
) -> list[int]:
    """Return the style bits of each character. Any scored word in a quotation is `_QUOTED`."""
    styles = [0] * len(scores)
    for index in itertools.chain.from_iterable(find_quoted_ranges(detection.text or "")):
        if scores[index] is not None:
            styles[index] = _QUOTED
    for span in detection.spans:
        style = _MARKED | _QUOTED if span.quoted else _MARKED
        styles[span.start : span.end] = [style] * (span.end - span.start)
    for index in reference_offsets:
        styles[index] |= _IN_REFERENCE
    return styles


def _list_type_scores(
    detection: Detection, words: Sequence[Word], styles: Sequence[int]
) -> list[tuple[str, float]]:
    """Return the top score of each type, among the spans and the `words` outside them."""
    unmarked_words = [word for word in words if not styles[word.start] & _MARKED]
    pairs = [(span.score, span.type) for span in detection.spans if span.type]
    pairs += [(word.score, word.type) for word in unmarked_words if word.type]
    return list({name: round(score, _SCORE_DIGITS) for score, name in sorted(pairs)}.items())


def _summarize_reference_scores(
    text: str, scores: Sequence[float | None], styles: Sequence[int]
) -> dict[str, Any]:
    """Return the lowest score inside the reference spans, and the highest outside them.

    White space is ignored. `minInside` is None if a character has no score, and so is never marked.
    """
    inside: list[float | None] = []
    outside: list[float] = []
    for character, score, style in zip(text, scores, styles, strict=True):
        if character.isspace():
            continue
        if style & _IN_REFERENCE:
            inside.append(score)
        elif score is not None:
            outside.append(score)
    inside_scores = [score for score in inside if score is not None]
    return {
        "hasSpans": bool(inside),
        "minInside": None if None in inside else min(inside_scores, default=None),
        "maxOutside": max(outside, default=None),
    }


def _split_segments(
    detection: Detection, scores: Sequence[float | None], styles: Sequence[int]
) -> list[Any]:
    """Split the text into uniformly styled segments, so that the script needs no offsets.

    A segment is `[text, score, style]`, or only its text if it has neither. A long text is
    truncated to a window around its highest-scoring span.
    """
    text = detection.text or ""
    top_span = max(detection.spans, key=lambda span: span.score, default=None)
    center = top_span.start if top_span else 0
    start = max(0, min(center - _MAX_TEXT_LENGTH // 2, len(text) - _MAX_TEXT_LENGTH))
    end = min(len(text), start + _MAX_TEXT_LENGTH)
    segments: list[Any] = ["[…] "] if start > 0 else []
    for style, offsets in itertools.groupby(range(start, end), lambda i: (scores[i], styles[i])):
        substring = "".join(text[i] for i in offsets)
        segments.append(substring if style == (None, 0) else [substring, *style])
    if end < len(text):
        segments.append(" […]")
    return segments
