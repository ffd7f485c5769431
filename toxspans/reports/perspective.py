"""Converts a detection to an `AnalyzeComment` response of the Perspective API."""

from collections.abc import Sequence
from typing import Any

from toxspans.datasets.annotations import Utf16Offsets
from toxspans.spans import Detection
from toxspans.text.languages import detect_dataset_languages

_ATTRIBUTES = {
    **dict.fromkeys(("severe_toxic", "severe_toxicity"), "SEVERE_TOXICITY"),
    **dict.fromkeys(("identity_attack", "identity_hate"), "IDENTITY_ATTACK"),
    **dict.fromkeys(("obscene", "profanity"), "PROFANITY"),
    **dict.fromkeys(("sexual_explicit", "sexually_explicit"), "SEXUALLY_EXPLICIT"),
    "flirtation": "FLIRTATION",
    "insult": "INSULT",
    "threat": "THREAT",
}
"""Perspective's attribute for each label, in lower case, that has one besides `TOXICITY`."""
_UNDETERMINED_LANGUAGE = "und"  # BCP 47


def build_response(detection: Detection, languages: Sequence[str]) -> dict[str, Any]:
    """Return the `attributeScores` and `languages` of the response for `detection`.

    `TOXICITY` is the score of the explained label, whatever its name, or else the top word score.
    It has the spans, with UTF-16 offsets. Labels that Perspective does not have are omitted.

    Args:
        detection: A detection without an error.
        languages: The codes of the requested languages. If it is empty, the text's is detected.
    """
    text, toxicity = detection.text or "", detection.toxicity
    if toxicity is None:
        toxicity = max((word.score for word in detection.words or detection.spans), default=0.0)
    to_utf16 = Utf16Offsets(text).to_code_units
    span_scores = [
        {"begin": to_utf16(span.start), "end": to_utf16(span.end), "score": _make_score(span.score)}
        for span in detection.spans
    ]
    attributes = {"TOXICITY": {"summaryScore": _make_score(toxicity), "spanScores": span_scores}}
    for label, score in detection.labels.items():
        if name := _ATTRIBUTES.get(label.lower()):
            attributes[name] = {"summaryScore": _make_score(score)}
    languages = languages or detect_dataset_languages([text]) or [_UNDETERMINED_LANGUAGE]
    return {"attributeScores": attributes, "languages": list(languages)}


def _make_score(value: float) -> dict[str, Any]:
    return {"value": min(max(value, 0.0), 1.0), "type": "PROBABILITY"}
