from hypothesis import given
from hypothesis import strategies as st

from tests.support.training import CPU
from toxspans.training.batches import (
    Example,
    Shard,
    assign_batches,
    build_example_table,
    shard_table,
)


@given(st.lists(st.integers(1, 30), min_size=4, max_size=60), st.integers(1, 80), st.integers(1, 4))
def test_shards_cover_each_example_once(lengths, batch_tokens, worker_count):
    examples = [Example([index] * length, [1.0]) for index, length in enumerate(lengths)]
    table, totals = assign_batches(build_example_table(examples), batch_tokens, 0)
    shards = [Shard(shard_table(table, rank, worker_count), 0, CPU) for rank in range(worker_count)]
    all_indices = []
    for batch_index in range(totals.batches):
        batches = [shard[batch_index] for shard in shards]
        indices = [
            int(index) for batch in batches for index in batch.ids[batch.weights[:, 0] > 0, 0]
        ]
        padded_tokens = len(indices) * max(lengths[index] for index in indices)
        assert len(indices) == 1 or padded_tokens <= batch_tokens
        all_indices += indices
    assert sorted(all_indices) == list(range(len(lengths)))
    assert (totals.tokens, totals.weight) == (sum(lengths), len(lengths))
