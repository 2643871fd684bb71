"""A few items on which a group stands out, far more than on its others, are what one lesson leaves."""

import numpy as np
import pandas as pd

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
    cells = {"excess": seats.points[row, place] - expected, "variance": chances @ points**2 - expected**2, "n": 1}
    by_item = pd.DataFrame(cells).groupby([group, item])
    sums = by_item.sum()
    totals = sums.groupby(level=0).transform("sum")
    z = (sums.excess - sums.variance * totals.excess / totals.variance) / np.sqrt(sums.variance + 0.25)
    z = z.where(sums.n >= FEWEST_STUDENTS, 0)
    is_taught = (z > STANDS_OUT) & (z.groupby(level=0).rank(method="min", ascending=False) <= FEW_ITEMS)
    taught = np.zeros(seats.points.shape, bool)
    taught[row, place] = is_taught.to_numpy()[by_item.ngroup()]
    return taught
