import numpy as np

from toxspans.datasets.sampling import sample_stratified


def test_samples_are_stratified_disjoint_and_order_independent():
    rng = np.random.default_rng(0)
    hashes, targets = rng.permutation(10_000), rng.choice([0, 0.6], 10_000, p=[0.95, 0.05])
    hashes, targets, sizes = np.tile(hashes, 2), np.tile(targets, 2), {"a": 1000, "b": 200}
    samples = sample_stratified(hashes, targets, sizes)
    assert len(set(hashes[np.concatenate(list(samples.values()))])) == 1200
    for name, indices in samples.items():
        assert abs(np.sum(targets[indices] > 0) - sizes[name] * np.mean(targets > 0)) <= 1
    reversed_samples = sample_stratified(hashes[::-1], targets[::-1], sizes)
    assert hashes[::-1][reversed_samples["b"]].tolist() == hashes[samples["b"]].tolist()
