import random

from hypothesis import given
from hypothesis import strategies as st

from toxspans.training.built_in.student import join_examples
from toxspans.training.distil.example import DistillationExample, SoftLabel
from toxspans.training.distil.model_written import TYPES, read_model_written


def make_example(text, toxicity, span_type=None):
    spans = (SoftLabel(4, len(text), 1, span_type),) if span_type else None
    scores = {name: toxicity * (name == span_type) for name in TYPES}
    return DistillationExample(text, toxicity, spans, scores=scores)


@given(st.lists(st.text("ab .!\n", max_size=400), max_size=4), st.integers(0, 999))
def test_joined_example_keeps_every_span_and_the_highest_scores(texts, seed):
    harmless = [make_example(text, 0.1) for text in texts]
    toxic = [make_example("you idiot", 0.8, "insult"), make_example("now die!", 0.9, "threat")]
    joined = join_examples(harmless, toxic, random.Random(seed))
    assert [(joined.text[span.start : span.end], span.type) for span in joined.spans] == [
        ("idiot", "insult"),
        ("die!", "threat"),
    ]
    assert (joined.toxicity, joined.scores["insult"], joined.scores["threat"]) == (0.9, 0.8, 0.9)


def test_model_written_splits_are_disjoint_and_their_spans_valid():
    train, dev = read_model_written("train"), read_model_written("dev")
    assert not {example.text for example in train} & {example.text for example in dev}
    for example in train + dev:
        assert bool(example.spans) == (example.toxicity > 0.5)
        for span in example.spans or ():
            assert 0 <= span.start < span.end <= len(example.text)
            assert span.type in TYPES
