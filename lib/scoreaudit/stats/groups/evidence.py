"""Combine rooms' p-values over a school, a district or a teacher."""

import numpy as np
from scipy.special import ndtri

from scoreaudit.stats.arrays import Floats
from scoreaudit.stats.groups.ordinary_spread import Ordinary, against_ordinary

# A pattern takes several rooms, however blatant one is. A tighter upper limit would skew the sums.
COUNTED_P = (0.01, 0.95)
FEWEST_ROOMS, TAIL_DEGREES = 2, 40
USUAL_SIZE = 25  # centring keeps the cross-products well conditioned
LEAST_ROOM_VARIANCE = 0.8  # trimming leaves honest rooms a little under the variance of all


def room_terms(p_values: Floats, sizes: Floats, achievement: Floats) -> Floats:
    """Each room's z-score, then its predictors, of which the first is 1. Returns (rooms, 7).

    P-values are level in their tail only, and a lean in the bulk would add up over a school's many rooms.
    """
    z = -ndtri(np.clip(p_values, *COUNTED_P))
    size, level = np.log(sizes / USUAL_SIZE), np.nan_to_num(achievement)
    return np.column_stack([z, np.ones(len(z)), size, level, size**2, level**2, size * level])


def evidence_weights(products: Floats) -> Floats:
    """What turns a room's terms into its z-score among rooms of its size and achievement, with mean 0 and sd 1.

    products: (7, 7), the terms' cross-products over all rooms. Returns (7,).
    """
    weights = np.append(1, -np.linalg.lstsq(products[1:, 1:], products[1:, 0], rcond=1e-13)[0])
    return weights / np.sqrt(max(weights @ products @ weights / max(products[1, 1], 1), 0.25))


def combine_rooms(
    evidence: Floats, achievement: Floats, sizes: Floats, pairs_alike: Floats, least_shared_sd: float
) -> Ordinary:
    """Each group's summed evidence, against that of groups of its size and mean achievement; NaN for a single room.

    Honest rooms of one cluster are alike, as a class is in its two subjects: `pairs_alike` counts the ordered pairs of
    such rooms. The variance has a part for that, and one that the whole group shares and that size does not shrink.
    """
    share = 1 / np.where(sizes < FEWEST_ROOMS, np.nan, sizes)
    least = LEAST_ROOM_VARIANCE * share + least_shared_sd**2
    return against_ordinary(evidence * share, least, [achievement], [share, pairs_alike * share**2], TAIL_DEGREES)


def repeated(second_smallest_p: Floats, sizes: Floats) -> Floats:
    """The p-value that at least two of a group's rooms were tampered with (Benjamini & Heller 2008).

    It holds however alike the rooms are.
    """
    return np.minimum(second_smallest_p * (sizes - 1), 1)
