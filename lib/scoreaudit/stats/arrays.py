"""Array types, and sums over rows that are sorted into groups."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def group_bounds(labels: Ints) -> Ints:
    """Where each run of equal labels starts, and then the number of rows. Returns (groups + 1,)."""
    return np.append(np.flatnonzero(np.diff(labels, prepend=labels[:1] - 1)), len(labels))


def rows_of_groups(bounds: Ints, groups: Ints) -> tuple[Ints, Ints]:
    """The rows of these groups, one after another, and the bounds that they then have."""
    sizes = np.diff(bounds)[groups]
    taken = np.append(0, sizes.cumsum())
    return np.arange(taken[-1]) + np.repeat(bounds[groups] - taken[:-1], sizes), taken


def group_means(values: Floats, groups: Ints, n_groups: int) -> Floats:
    """Mean of the finite values in each group; NaN for a group that has none."""
    known = np.isfinite(values)
    counts = np.bincount(groups[known], minlength=n_groups)
    return np.bincount(groups[known], values[known], n_groups) / np.where(counts > 0, counts, np.nan)


def chunks(n_rows: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, n_rows, size))
