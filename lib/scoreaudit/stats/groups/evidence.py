"""Combine rooms' p-values over a school, a district or a teacher."""

import numpy as np
from scipy.special import ndtri

from scoreaudit.stats.arrays import Floats, Ints, group_means
from scoreaudit.stats.groups.ordinary_spread import Ordinary, against_ordinary

# A pattern takes several rooms, however blatant one is. A tighter upper limit would skew the sums.
COUNTED_P = (0.01, 0.95)
FEWEST_ROOMS, TAIL_DEGREES = 2, 40
LEAST_ROOM_VARIANCE = 0.8  # trimming leaves honest rooms a little under the variance of all


def room_evidence(p_values: Floats, sizes: Floats, achievement: Floats) -> Floats:
    """Each room's z-score among rooms of its size and achievement, with mean 0 and sd 1.

    P-values are level in their tail only, and a lean in the bulk would add up over a school's many rooms.
    """
    if not len(p_values):
        return p_values
    z = -ndtri(np.clip(p_values, *COUNTED_P))
    size, level = np.log(sizes), np.nan_to_num(achievement)
    design = np.column_stack([np.ones(len(z)), size, level, size**2, level**2, size * level])
    residuals = z - design @ np.linalg.lstsq(design, z, rcond=1e-9)[0]
    return residuals / max(residuals.std(), 0.5)


def combine_rooms(
    evidence: Floats, achievement: Floats, cluster: Ints, group: Ints, n_groups: int, least_shared_sd: float
) -> Ordinary:
    """Each group's mean evidence, against that of groups of its size and achievement; NaN for a single room.

    Honest rooms of one cluster are alike, as a class is in its two subjects. The variance has a part for that, and
    one that the whole group shares and that size does not shrink. Each array is (rooms,); labels count from 0.
    """
    sizes = np.bincount(group, minlength=n_groups).astype(float)
    sizes[sizes < FEWEST_ROOMS] = np.nan
    stride = cluster.max(initial=0) + 1
    cells, counts = np.unique(group * stride + cluster, return_counts=True)
    pairs_alike = np.bincount(cells // stride, counts * (counts - 1), n_groups)
    least, terms = LEAST_ROOM_VARIANCE / sizes + least_shared_sd**2, [1 / sizes, pairs_alike / sizes**2]
    mean, level = (group_means(each, group, n_groups) for each in (evidence, achievement))
    return against_ordinary(mean, least, [level], terms, TAIL_DEGREES)


def repeated(p_values: Floats, group: Ints, n_groups: int) -> Floats:
    """The p-value that at least two of a group's rooms were tampered with (Benjamini & Heller 2008).

    It holds however alike the rooms are. NaN for a single room.
    """
    sizes = np.bincount(group, minlength=n_groups)
    second = np.full(n_groups, np.nan)
    second[sizes > 1] = p_values[np.lexsort([p_values, group])][(sizes.cumsum() - sizes + 1)[sizes > 1]]
    return np.minimum(second * (sizes - 1), 1)
