"""Seeded, stratified samples that do not depend on the order in which rows are read."""

import hashlib
import itertools
from collections.abc import Mapping

import numpy as np

from toxspans.datasets.labelled import canonicalize_text
from toxspans.errors import ToxspansError


def hash_text(text: str, seed: int) -> int:
    """Return a 64-bit hash of `text`, salted with `seed`, ignoring case and spacing."""
    digest = hashlib.blake2b(canonicalize_text(text).encode(), digest_size=8, salt=seed.to_bytes(4))
    return int.from_bytes(digest.digest(), signed=True)


def sample_stratified(
    hashes: np.ndarray, targets: np.ndarray, sizes: Mapping[str, int]
) -> dict[str, np.ndarray]:
    """Draw disjoint samples that each preserve the distribution of `targets`, in bins of 0.1.

    Args:
        hashes: Each row's `hash_text`, which sets the sampling order. Of rows with equal hashes,
            only the row with the lowest target can be drawn.
        targets: Each row's label, from 0 to 1.
        sizes: The row count of each sample, by name.

    Returns:
        The row indices of each sample, by name.

    Raises:
        ToxspansError: There are fewer distinct rows than the samples need.
    """
    order = np.lexsort((targets, hashes))
    distinct = order[np.unique(hashes[order], return_index=True)[1]]
    if sum(sizes.values()) > len(distinct):
        raise ToxspansError(
            f"the samples need {sum(sizes.values()):,} comments, and there are {len(distinct):,}: "
            "lower --train-size, --dev-size or --test-size"
        )
    strata = (targets[distinct] * 10 + 1e-4).astype(int)  # 0.7 in float32 is under 0.7.
    # Each stratum is spread evenly over one sequence, so every slice of it is stratified.
    positions = np.zeros(len(distinct))
    for stratum in np.unique(strata):
        is_member = strata == stratum
        positions[is_member] = (np.arange(is_member.sum()) + 0.5) / is_member.sum()
    interleaved = distinct[np.argsort(positions, kind="stable")]
    bounds = itertools.pairwise([0, *itertools.accumulate(sizes.values())])
    return {name: interleaved[slice(*pair)] for name, pair in zip(sizes, bounds, strict=True)}
