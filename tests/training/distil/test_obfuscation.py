import random
import re

from hypothesis import given
from hypothesis import strategies as st

from toxspans.training.distil.example import DistillationExample, SoftLabel
from toxspans.training.distil.obfuscation import obfuscate_example


@given(st.lists(st.text("abeiostu", min_size=1, max_size=8), min_size=2), st.integers(0, 999))
def test_spans_follow_their_obfuscated_words(words, seed):
    start = len(words[0]) + 1
    example = DistillationExample("|".join(words), 1, (SoftLabel(start, start + len(words[1]), 1),))
    copy = obfuscate_example(example, random.Random(seed))
    (span,) = copy.spans
    text_without_emoji = re.sub(r" [^\0-\uffff]$", "", copy.text)
    assert copy.text[span.start : span.end] == text_without_emoji.split("|")[1]
