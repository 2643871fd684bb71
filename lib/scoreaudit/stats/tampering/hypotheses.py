"""The terms of every search, and the two ways in which a hypothesis can change a sheet.

A hypothesis gives each student a ratio: the chance of their answers if their sheet was touched in that way, over the
chance if it was not. An unknown share s of the room is touched: the room's ratio is the product of 1 - s + s x ratio.
The kernels are plain loops because numba compiles those several times faster than array expressions.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scoreaudit.stats.answers import NOT_PRESENTED, Answers
from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.compiled import compiled

NODES = 8  # of a student's ability; a constant, so that loops over them become single instructions
SHARE_WEIGHTS = (0.15, 0.3, 0.35, 0.2)
# A dozen erasures reach this ratio. To the power of so many students, it still fits in a float.
LARGEST_RATIO, RESCALE_EVERY = 1e24, 12


@dataclass(frozen=True)
class Rooms:
    """What every search is given. A surprise is 1 / the chance of an answer: 0 for a blank, 1 if not presented."""

    answers: Answers
    bounds: Ints  # (rooms + 1,)
    surprise: Floats  # (students, places, NODES), float32
    near_surprise: Floats  # (2, students, places): at the mean of ability -+ its sd, which is enough for a search

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def room(self) -> Ints:
        return np.repeat(np.arange(len(self)), np.diff(self.bounds))

    @cached_property
    def could_be_key(self) -> Bools:
        return self.answers.right | (self.answers.options == NOT_PRESENTED)

    @cached_property
    def answered(self) -> Bools:
        return self.answers.options >= 0

    @cached_property
    def keyed(self) -> Floats:
        return self.could_be_key.astype(np.float32)

    @cached_property
    def shares(self) -> Floats:
        """Those that may be touched. The first is a handful, or one class of a whole grade. Returns (rooms, shares)."""
        handful = np.clip(12 / np.diff(self.bounds), 0.02, 0.15)
        return np.column_stack([handful, np.tile([0.25, 0.5, 0.9], (len(self), 1))])

    @cached_property
    def _room_items(self) -> Ints:
        return self.answers.items + (self.room * self.answers.n_items)[:, None]

    def by_cell(self, by_item: np.ndarray) -> np.ndarray:
        """From (rooms, items) to (students, places)."""
        return by_item.ravel()[self._room_items]

    def by_item(self, by_cell: np.ndarray) -> Floats:
        """Sums, from (students, places) to (rooms, items)."""
        sums = np.bincount(self._room_items.ravel(), by_cell.ravel(), len(self) * self.answers.n_items)
        return sums.reshape(len(self), -1)

    def stretches(self, starts: Ints, stops: Ints) -> Bools:
        """Each room's cells from its start to its stop. Returns (students, places)."""
        places = np.arange(self.answers.options.shape[1])
        return ((places >= starts[:, None]) & (places < stops[:, None]))[self.room]


class Found(NamedTuple):
    """Each room's best hypothesis of one kind."""

    breadth: Floats | float  # (rooms,): log of the prior-weighted sum of all the kind's ratios, over the best one's
    ratios: Floats  # (students, NODES)
    rate: Floats  # (students, places), float32: the chance that a touched sheet's cell is written over
    match: Floats  # (students, places), float32: the chance that what is written is the answer given
    fixes: Floats  # (students,): how many of those cells were put right; 0 where it is all that were wrong
    untouched: Floats | None = None  # (students,): where it says who is touched, a student contributes this + ratio


def written_over(
    rooms: Rooms, breadth: Floats | float, cells: Bools | Floats, rate: Floats | float = 1, match: Floats | None = None
) -> Found:
    """These cells, each with that chance, with the key unless `match` says otherwise."""
    rates, match = np.multiply(cells, rate, dtype=np.float32), rooms.keyed if match is None else match
    return Found(breadth, _written_ratios(rooms.surprise, rates, match), rates, match, np.zeros(len(rates)))


def ways_to_fix(rooms: Rooms, cells: Bools, most: int) -> Floats:
    """Over all sets of k of these right answers, the summed odds that just those were wrong.

    Returns (students, k from 0 to `most`, NODES).
    """
    return _ways(rooms.surprise, cells, most)


@compiled
def _written_ratios(surprise: Floats, rate: Floats, match: Floats) -> Floats:
    ratios = np.full((len(rate), NODES), 1.0)
    for student in range(len(rate)):
        for place in range(rate.shape[1]):
            if rate[student, place] > 0:
                kept, written = 1 - rate[student, place], rate[student, place] * match[student, place]
                for node in range(NODES):
                    ratios[student, node] *= kept + written * surprise[student, place, node]
    return ratios


@compiled
def _ways(surprise: Floats, cells: Bools, most: int) -> Floats:
    ways, odds = np.zeros((len(cells), most + 1, NODES)), np.zeros(NODES)
    for student in range(len(cells)):
        own, n_cells = ways[student], 0
        for node in range(NODES):
            own[0, node] = 1
        for place in range(cells.shape[1]):
            if cells[student, place]:
                n_cells += 1
                for node in range(NODES):
                    odds[node] = surprise[student, place, node] - 1
                for count in range(min(n_cells, most), 0, -1):
                    for node in range(NODES):
                        own[count, node] += odds[node] * own[count - 1, node]
    return ways
