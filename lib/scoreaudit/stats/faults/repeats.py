"""Rooms whose sheets are on file twice."""

import numpy as np
from scipy.special import gammaln

from scoreaudit.stats.arrays import Bools, Ints

MOST_COPIES = 4  # a string that is commoner than this is a habit, or was filled in for a whole room
FEWEST_TWINS, LEAST_SHARE = 4, 0.1  # different sheets that two rooms share, or one holds twice; of the smaller room
MOST_OF_A_SMALL_ROOM = 2 / 3  # with that share, two are enough


def log_variety(n_wrong: Ints, n_items: Ints | int, knows_options: bool) -> np.ndarray:
    """Log of how many strings are about as likely as one with so many wrong.

    It counts the root of the ways to choose those items, since the hard ones are missed most.
    """
    ways = gammaln(n_items + 1) - gammaln(n_wrong + 1) - gammaln(n_items - n_wrong + 1)
    return ways / 2 + 0.4 * n_wrong * knows_options


def repeated_sheets(string: Ints, variety: np.ndarray, room: Ints) -> Bools:
    """string: numbers the answer strings from 0, or is -1. variety: each student's `log_variety`. All are (students,).

    A few twins are left for the copying detector.
    """
    sizes, copies = np.bincount(room, string >= 0), np.bincount(string + 1)[string + 1]
    is_telling = (string >= 0) & (copies > 1) & (copies <= MOST_COPIES) & (variety > np.log(10 * sizes[room] + 1))
    rows = np.flatnonzero(is_telling)
    rows = rows[np.argsort(string[rows], kind="stable")]
    first = np.concatenate([rows[:-lag] for lag in range(1, MOST_COPIES)])
    second = np.concatenate([rows[lag:] for lag in range(1, MOST_COPIES)])
    first, second = (side[string[first] == string[second]] for side in (first, second))
    rooms, number = np.unique([room[first], room[second]], axis=1, return_inverse=True)
    twins = np.bincount(np.unique([number.ravel(), string[first]], axis=1)[0], minlength=rooms.shape[1])
    share = twins * (1 + (rooms[0] == rooms[1])) / sizes[rooms].min(axis=0)
    is_resent = ((twins >= FEWEST_TWINS) & (share >= LEAST_SHARE)) | ((twins > 1) & (share >= MOST_OF_A_SMALL_ROOM))
    return np.isin(np.arange(len(room)), [first[is_resent[number.ravel()]], second[is_resent[number.ravel()]]])
