"""The chance of a student's answers at each ability, honest or helped, in one group and elsewhere."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from scoreaudit.stats.arrays import Bools, Floats, Ints, rows_of_groups
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.irt.posterior import GRID

ABILITIES = GRID[6:54]
NODES, SPACING = len(ABILITIES), float(GRID[1] - GRID[0])
ROWS_AT_ONCE, ROWS_IN_A_GROUP = 4_000, 10  # a group's own arrays take as much memory as so many rows
CARELESS = 0.003  # of answers, so that no one slip or lucky guess proves much
STOPS_AT_START, STOPS_AT_AN_ITEM = 0.015, 0.002  # the chance that a student gives up, and from there on guesses

# Ways to be helped: the chance that an answer short of full points is raised, on a choice and on any other item.
RATES = np.array([(0, 0), (0.22, 0.22), (0.42, 0.42), (0.65, 0.65), (0, 0.5), (0, 0.85), (0, 0.2)])
HONEST, ON_ANY_ITEM, ON_OPEN_ITEMS, GOOD_AT_OPEN_ITEMS = 0, (1, 2, 3), (4, 5), 6


class Curves(NamedTuple):
    """Help gives an answer all its points or one more, as likely."""

    own: Floats  # (items, points, NODES), float32: the chance of those points
    raised: Floats  # the same, if helped
    max_points: Ints  # (items,)
    is_open: Bools  # (items,): anything but a choice of one option

    @classmethod
    def of(cls, chances: Floats, max_points: Ints, is_open: Bools) -> "Curves":
        """chances: (items, points, NODES)."""
        points, most = np.arange(chances.shape[1])[:, None], max_points[:, None, None]
        own = ((1 - CARELESS) * chances + CARELESS * (points <= most) / (most + 1)).astype(np.float32)
        one_more = np.pad(own[:, :-1], ((0, 0), (1, 0), (0, 0))) * (points <= most) + own * (points == most)
        return cls(own, (one_more + (points == most)) / 2, max_points, is_open)


class Seats(NamedTuple):
    """A row for each student in each group. A group's rows are consecutive."""

    items: Ints  # (rows, places)
    points: Ints  # (rows, places); below 0 for an answer that does not count
    is_here: Bools  # (rows, places): the answers that were given in the group
    prior_mean: Floats  # (rows,): of ability, from other tests
    prior_sd: Floats  # (rows,)
    bounds: Ints  # (groups + 1,)

    def take(self, groups: Ints) -> tuple[Ints, "Seats"]:
        """These groups' rows, and their seats."""
        rows, bounds = rows_of_groups(self.bounds, groups)
        return rows, Seats._make([*(values[rows] for values in self[:-1]), bounds])

    def in_parts(self) -> Iterator["Seats"]:
        part = (self.bounds[1:] + ROWS_IN_A_GROUP * np.arange(len(self.bounds) - 1)) // ROWS_AT_ONCE
        return (self.take(np.flatnonzero(part == each))[1] for each in np.unique(part))


def likelihoods(seats: Seats, cells: Bools, curves: Curves) -> Floats:
    """Of these cells under each of RATES, where the honest one peaks at 1. Returns (rows, RATES, NODES)."""
    points = np.where(cells, seats.points, np.int8(-1))
    return _likelihoods(seats.items, points, curves.own, curves.raised, curves.is_open.astype(np.int8), RATES)


@compiled
def _likelihoods(items: Ints, points: Ints, own: Floats, raised: Floats, kind: Ints, rates: Floats) -> Floats:
    out, products = np.empty((len(items), len(rates), NODES), np.float32), np.empty((len(rates), NODES))
    stopped = np.empty(NODES)
    for row in range(len(items)):
        trying, n_answers = 1.0, 0
        for node in range(NODES):
            stopped[node] = 0
            for way in range(len(rates)):
                products[way, node] = 1
        for place in range(items.shape[1]):
            if points[row, place] >= 0:
                item = items[row, place]
                chance, if_helped = own[item, points[row, place]], raised[item, points[row, place]]
                stops = STOPS_AT_AN_ITEM * trying if n_answers else STOPS_AT_START
                trying, n_answers = trying - stops, n_answers + 1
                scale = 1.0 if n_answers % 50 else 1 / max(products.max(), stopped.max())
                for node in range(NODES):
                    stopped[node] = (stopped[node] + stops * products[HONEST, node]) * chance[0] * scale
                for way in range(len(rates)):
                    rate, product = rates[way, kind[item]], products[way]
                    for node in range(NODES):
                        product[node] *= (chance[node] + rate * (if_helped[node] - chance[node])) * scale
        peak = 1e-300
        for node in range(NODES):
            peak = max(peak, trying * products[HONEST, node] + stopped[node])
        for way in range(len(rates)):
            for node in range(NODES):
                out[row, way, node] = min(max((trying * products[way, node] + stopped[node]) / peak, 1e-12), 1e12)
    return out
