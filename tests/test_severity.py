import pytest

from toxspans import Detection, Span

LABELS = {"toxic": 0.9, "identity_attack": 0.0, "insult": 0.1, "profanity": 0.1, "threat": 0.0}


def compute_priority(toxicity, *spans, **labels):
    spans = [Span(0, 1, "a", 0.9, quoted, span_type) for span_type, quoted in spans]
    labels = LABELS | labels if labels else {}
    return Detection(text="a", toxicity=toxicity, spans=spans, labels=labels).priority


@pytest.mark.parametrize("severe_type", ["threat", "identity_attack"])
def test_weakest_comment_of_a_type_outranks_strongest_of_a_milder_type(severe_type):
    priorities = [
        compute_priority(toxicity, (span_type, False))
        for span_type in ("profanity", "insult", severe_type)
        for toxicity in (0.51, 0.99)
    ]
    assert priorities == sorted(set(priorities))
    assert 0.5 < priorities[0] < priorities[-1] < 1


def test_only_quoted_spans_lower_the_priority():
    threat, insult = (compute_priority(0.9, (name, False)) for name in ("threat", "insult"))
    assert compute_priority(0.9, ("threat", True)) == threat / 2
    assert compute_priority(0.9, ("insult", True), ("threat", False)) == threat
    assert compute_priority(0.9, ("threat", True), ("insult", False), threat=0.9) == insult


def test_labels_give_the_severity_of_untyped_spans():
    threat = compute_priority(0.9, ("threat", False))
    assert compute_priority(0.9, (None, False), threat=0.8, insult=0.9) == threat
    assert compute_priority(0.9, ("insult", False), threat=0.8) == threat
    assert compute_priority(0.9, (None, False), profanity=0.3) < compute_priority(
        0.6, ("insult", False)
    )


def test_priority_is_the_toxicity_without_types_or_below_the_threshold():
    assert compute_priority(0.9, (None, False)) == 0.9
    assert compute_priority(0.9, ("spam", False)) == 0.9
    assert compute_priority(0.3, ("threat", False)) == 0.3
