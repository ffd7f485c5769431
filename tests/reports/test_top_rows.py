import itertools

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from toxspans.reports.top_rows import TopRows


@given(st.lists(st.lists(st.integers(0, 12), min_size=1), min_size=1), st.integers(1, 4))
def test_top_rows_equal_a_stable_sort(batches, count):
    top_rows = TopRows(count)
    for batch in batches:
        scores = (np.array(batch) // 3).astype(float)  # Distinct values have tied scores.
        top_rows.add_table(pa.table({"value": batch}), scores)
    expected = sorted(itertools.chain.from_iterable(batches), key=lambda value: -(value // 3))
    assert top_rows.to_table()["value"].to_pylist() == expected[:count]
