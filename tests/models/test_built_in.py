"""The model in the package, with default settings."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

from toxspans import Detector, ToxspansError
from toxspans.models import built_in


def has_expected_spans(case, spans):
    covers_marked = all(
        any(span.start <= start and end <= span.end for span in spans)
        for start, end in case["marked"]
    )
    overlaps_unmarked = any(
        span.start < end and start < span.end for span in spans for start, end in case["unmarked"]
    )
    return covers_marked and not overlaps_unmarked and bool(spans) == bool(case["marked"])


def find_failing_cases(detector, path, name_filter=""):
    cases = [json.loads(line) for line in path.read_text().splitlines()]
    cases = [case for case in cases if name_filter in case["case"]]
    assert cases
    detections = detector.detect(case["text"] for case in cases)
    return {
        case["case"]: detection.spans
        for case, detection in zip(cases, detections, strict=True)
        if not has_expected_spans(case, detection.spans)
    }


@pytest.mark.parametrize("method", ["tagger", "lime", "erasure"])
def test_edge_cases_have_expected_spans(shared, method):
    detector, directory = Detector(method), shared / "cases"
    assert find_failing_cases(detector, directory / "texts.jsonl") == {}
    name_filter = "" if method == "tagger" else "identity"
    assert find_failing_cases(detector, directory / "hard-texts.jsonl", name_filter) == {}


def test_first_use_needs_no_network_and_no_torch(tmp_path):
    program = (
        "import sys, toxspans; (detection,) = toxspans.Detector(device='cpu').detect('You idiot.');"
        "print(detection.spans[-1].type, {'ray', 'torch', 'huggingface_hub'} & set(sys.modules))"
    )
    environment = os.environ | {"TOXSPANS_CACHE": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert output.strip() == "insult set()"
    assert sum(path.stat().st_size for path in built_in.PACKED_DIRECTORY.iterdir()) <= 25_000_000


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("int8", 0.04)])
def test_graph_matches_transformers(precision, tolerance):
    directory, text = built_in.unpack_model(), "what a stupid plan from a rotten little liar"
    inputs = AutoTokenizer.from_pretrained(directory)(text, return_tensors="pt")
    with torch.no_grad():
        logits = AutoModelForTokenClassification.from_pretrained(directory)(**inputs).logits
    (detection,) = Detector(precision=precision, raw=True, min_toxicity=0).detect(text)
    scores = [detection.toxicity, *(word.score for word in detection.words)]
    np.testing.assert_allclose(scores, logits[0, :-1, 0].sigmoid(), atol=tolerance)


def test_baseline_method_rejects_built_in_model():
    with pytest.raises(ToxspansError, match=r"--model.*train-baseline"):
        Detector("lexicon")
