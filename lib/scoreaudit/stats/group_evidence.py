"""Combine rooms' p-values over a school, a district or a teacher."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from scoreaudit.stats.arrays import Floats, Ints, group_means
from scoreaudit.stats.ordinary_spread import Ordinary, against_ordinary

MOST_FROM_ONE_ROOM = 3.0  # as a z-score: a pattern takes several rooms, however blatant one of them is
FEWEST_ROOMS, TAIL_DEGREES = 2, 40
LEAST_ROOM_VARIANCE = 0.9  # a little under that of calibrated z-scores


class Rooms(NamedTuple):
    """Analysed rooms. Each array is (rooms,)."""

    p_value: Floats
    covariates: list[Floats]
    clusters: list[Ints]  # labels from 0; honest rooms that share one are alike, as a class is in its two subjects


def combine_rooms(rooms: Rooms, group: Ints, n_groups: int, least_shared_sd: float) -> Ordinary:
    """Each group's mean z-score, against that of groups of its size and make-up. NaN for under FEWEST_ROOMS rooms.

    The variance has a part for each kind of cluster, and one that the whole group shares and size does not shrink.
    """
    z = np.clip(-ndtri(rooms.p_value), -MOST_FROM_ONE_ROOM, MOST_FROM_ONE_ROOM)
    sizes = np.bincount(group, minlength=n_groups).astype(float)
    sizes[sizes < FEWEST_ROOMS] = np.nan
    terms = [_pairs_sharing(cluster, group, n_groups) / sizes**2 for cluster in rooms.clusters]
    covariates = [group_means(each, group, n_groups) for each in rooms.covariates]
    least = LEAST_ROOM_VARIANCE / sizes + least_shared_sd**2
    return against_ordinary(group_means(z, group, n_groups), least, covariates, [1 / sizes, *terms], TAIL_DEGREES)


def _pairs_sharing(cluster: Ints, group: Ints, n_groups: int) -> Floats:
    """Ordered pairs of each group's rooms that are in one cluster."""
    stride = cluster.max(initial=0) + 1
    cells, counts = np.unique(group * stride + cluster, return_counts=True)
    return np.bincount(cells // stride, counts * (counts - 1), n_groups)
