import pytest

from toxspans.reports.perspective import build_response
from toxspans.spans import Detection, Span, Word


def get_summary_scores(detection):
    attributes = build_response(detection, ["en"])["attributeScores"]
    return {name: scores["summaryScore"]["value"] for name, scores in attributes.items()}


@pytest.mark.parametrize("label", ["toxic", "hate", "LABEL_1"])
def test_explained_label_is_toxicity_and_unknown_labels_are_omitted(label):
    labels = {label: 0.9, "other": 0.1, "sexual_explicit": 0.2, "Obscene": 0.3, "threat": 0.4}
    scores = get_summary_scores(Detection(text="a", toxicity=0.9, labels=labels))
    assert scores == {"TOXICITY": 0.9, "SEXUALLY_EXPLICIT": 0.2, "PROFANITY": 0.3, "THREAT": 0.4}


def test_toxicity_is_the_top_word_score_if_only_words_are_scored():
    spans = [Span(2, 7, "idiot", 0.8, quoted=True)]
    detection = Detection(text="> idiot", words=[Word(2, 7, 0.8)], spans=spans)
    assert get_summary_scores(detection) == {"TOXICITY": 0.8}


@pytest.mark.parametrize(
    ("text", "languages", "expected"),
    [
        ("hello", ["en", "vi"], ["en", "vi"]),
        ("Das ist nicht schön", [], ["de"]),
        ("1", [], ["und"]),
    ],
)
def test_languages_are_the_requested_ones_or_else_detected(text, languages, expected):
    assert build_response(Detection(text=text), languages)["languages"] == expected
