"""Assertion helpers for detections."""

from threadpoolctl import threadpool_info


def get_span_texts(detection):
    """Return the text of each span in `detection`."""
    return [span.text for span in detection.spans]


def detect_span_texts(detector, text):
    """Return the text of each span that `detector` finds in `text`."""
    return get_span_texts(detector.detect(text)[0])


def get_blas_limits():
    """Return the distinct thread limits of the loaded BLAS libraries."""
    return {entry["num_threads"] for entry in threadpool_info() if entry["user_api"] == "blas"}
