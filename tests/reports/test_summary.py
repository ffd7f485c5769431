import itertools
from unittest import mock

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from toxspans.reports import summary
from toxspans.reports.summary import Summary
from toxspans.results.store import RESULT_SCHEMA


def make_row(comment_id, text, priority, span_text=None):
    spans = [{"start": 0, "end": 1, "text": span_text, "score": 1}] if span_text else []
    return {
        "id": str(comment_id),
        "text": text,
        "priority": priority,
        "labels": {},
        "spans": spans,
        "flags": [],
    }


def make_table(rows):
    return pa.Table.from_pylist(list(rows), RESULT_SCHEMA)


@settings(max_examples=40)
@given(st.lists(st.lists(st.integers(0, 12), min_size=1), min_size=1), st.integers(1, 4))
def test_top_comments_equal_a_full_sort_with_exact_repeats(batches, count):
    ids = itertools.count()
    # Distinct texts have tied priorities.
    tables = [make_table(make_row(next(ids), str(v), v // 3) for v in batch) for batch in batches]
    with mock.patch.multiple(summary, MAX_RANKED_ROWS=count, _MAX_NEW_TRACKED_KEYS=1):
        comments = Summary(tables, None).comments
    values = list(itertools.chain.from_iterable(batches))
    top_values = sorted(dict.fromkeys(values), key=lambda value: -(value // 3))[:count]
    assert [(row["text"], row["repeats"], row["ids"]) for row in comments] == [
        (str(value), values.count(value), [str(i) for i, v in enumerate(values) if v == value])
        for value in top_values
    ]


def test_ids_of_a_text_with_a_million_repeats_are_bounded():
    table = make_table(make_row(i, "spam", 0.9) for i in range(5000))
    result = Summary([table] * 200, None)
    (row,) = result.comments
    assert (row["repeats"], len(row["ids"]), result.max_ids) == (1_000_000, 10_000, 10_000)


def test_id_limit_decreases_until_the_total_size_fits(monkeypatch):
    monkeypatch.setattr(summary, "_MAX_ID_SIZE", 1000)
    result = Summary([make_table(make_row(f"{i:07}", str(i % 4), 0.9) for i in range(400))], None)
    assert result.max_ids == 20
    assert [(row["repeats"], len(row["ids"])) for row in result.comments] == [(100, 20)] * 4


def test_frequent_span_has_examples_outside_the_top_rows(monkeypatch):
    monkeypatch.setattr(summary, "MAX_RANKED_ROWS", 2)
    threats = make_table(make_row(i, f"threat {i}", 0.9, f"word{i}") for i in range(100))
    insults = make_table(make_row(i, f"insult {i}", 0.6, "Idiot") for i in range(50))
    result = Summary([threats, insults, insults], None)
    assert result.frequent_spans.list_counts()[0] == ("idiot", 100)
    assert [row["repeats"] for row in result.comments if row["priority"] == 0.6] == [2] * 20


def test_error_row_is_not_a_repeat_of_the_same_text_without_an_error():
    rows = [make_row(0, "text", 0.1), make_row(1, "text", None) | {"error": "too many fields"}]
    comments = Summary([make_table(rows)], None).comments
    assert [(row["id"], row["repeats"]) for row in comments] == [("0", 1), ("1", 1)]
