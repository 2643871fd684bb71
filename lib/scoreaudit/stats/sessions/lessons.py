"""A few items on which a group stands out, far more than on its others, are what one lesson leaves."""

import numpy as np

from scoreaudit.stats.arrays import Bools, Ints
from scoreaudit.stats.sessions.likelihoods import Curves, Seats

FEW_ITEMS, STANDS_OUT = 3, 2.0  # the second in standard errors, above the group's excess on all its items
FEWEST_STUDENTS = 4


def taught_cells(seats: Seats, curves: Curves, nodes: Ints) -> Bools:
    """nodes: (rows,), each student's ability if honest. Returns (rows, places)."""
    row, place = np.nonzero(seats.is_here & (seats.points >= 0))
    item, group = seats.items[row, place], np.repeat(np.arange(len(seats.bounds) - 1), np.diff(seats.bounds))[row]
    chances, points = curves.own[item, :, nodes[row]], np.arange(curves.own.shape[1])
    expected = chances @ points
    keys, cell_key, n_students = np.unique(group * len(curves.own) + item, return_inverse=True, return_counts=True)
    excess = np.bincount(cell_key, seats.points[row, place] - expected)
    variance, owner = np.bincount(cell_key, chances @ points**2 - expected**2), keys // len(curves.own)
    usual = variance * np.bincount(owner, excess)[owner] / np.bincount(owner, variance)[owner]
    z = (excess - usual) / np.sqrt(variance + 0.25) * (n_students >= FEWEST_STUDENTS)
    rank = np.lexsort((-z, owner)).argsort() - owner.searchsorted(owner)
    taught = np.zeros(seats.points.shape, bool)
    taught[row, place] = ((z > STANDS_OUT) & (rank < FEW_ITEMS))[cell_key]
    return taught
