import re

from toxspans.training.distil.example import DistillationExample, SoftLabel
from toxspans.training.distil.pairs import make_paired_copies


def test_pair_marks_only_the_toxic_occurrence():
    toxic = [DistillationExample(f"you Rat {i}", 1, (SoftLabel(4, 7, 1),)) for i in range(5)]
    harmless = [DistillationExample(text, 0, ()) for text in ("my pet rat", "my pet cat")]
    copies = make_paired_copies(toxic + harmless, 20, seed=0)
    assert {re.sub(r" \d", "", copy.text) for copy in copies} == {
        "you Rat my pet rat",
        "my pet rat you Rat",
    }
    assert [copy.text[copy.spans[0].start : copy.spans[0].end] for copy in copies] == ["Rat"] * 20
