"""Search each room for the likeliest tampering with the right answers: blocks, runs and random fixes.

A hypothesis gives each student a ratio: the chance of their answers if their sheet was touched in that way, over the
chance if it was not. An unknown share s of the room is touched: the room's ratio is the product of 1 - s + s x ratio.
The kernels are plain loops because numba compiles those several times faster than array expressions.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import comb

from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.compiled import compiled

LARGEST_RATIO = 300.0  # so that one or two odd sheets, such as a copying pair, cannot make a case against a room
SHARE_WEIGHTS = (0.15, 0.3, 0.35, 0.2)
RESCALE_EVERY = 64  # students; LARGEST_RATIO to this power fits in a float
SHORTEST_BLOCK, LONGEST_BLOCK = 4, 15
RUN_FIXES = np.array([2, 3, 4, 6, 8])
SPREAD_FIXES = (3, 6)


class Rooms(NamedTuple):
    """What every search is given."""

    surprise: Floats  # (2, students, places): at each node of ability, 1 / the chance of the answer; 0 for a blank
    could_be_key: Bools  # (students, places): right, or not presented (where the surprise is 1)
    bounds: Ints  # (rooms + 1,)
    shares: Floats  # (rooms, shares): those that may have been touched


class Found(NamedTuple):
    """Each room's best hypothesis of one pattern."""

    breadth: Floats  # (rooms,): log of the prior-weighted sum of all the pattern's ratios, over the best one's ratio
    ratios: Floats  # (2, students)
    cells: Bools  # (students, places): those that it would have touched
    fixes: Ints  # (students,): how many wrong answers among them it put right; 0 where it put right all that were


def touched_shares(sizes: Ints) -> Floats:
    """The first is a handful of students, or one class where the unit is a whole grade. Returns (rooms, shares)."""
    return np.column_stack([np.clip(12 / sizes, 0.02, 0.15), np.tile([0.25, 0.5, 0.9], (len(sizes), 1))])


def stretches(rooms: Rooms, starts: Ints, stops: Ints) -> Bools:
    """Each room's cells from its start to its stop. Returns (students, places)."""
    places = np.arange(rooms.could_be_key.shape[1])
    return np.repeat((places >= starts[:, None]) & (places < stops[:, None]), np.diff(rooms.bounds), axis=0)


def search_blocks(rooms: Rooms) -> Found:
    """The key, written over a stretch of consecutive items. Shorter stretches are likelier."""
    n_places, lengths = rooms.could_be_key.shape[1], np.arange(SHORTEST_BLOCK, LONGEST_BLOCK + 1)
    priors = (np.arange(n_places)[:, None] + lengths <= n_places) / lengths
    breadth, best, ratios = _search(*rooms, priors.ravel() / priors.sum(), False)
    starts, length = np.divmod(best, len(lengths))
    return Found(breadth, ratios, stretches(rooms, starts, starts + lengths[length]), np.zeros(ratios.shape[1], int))


def search_runs(rooms: Rooms) -> Found:
    """From a common start, each student's next few wrong answers put right: all before the first one left wrong."""
    n_places = rooms.could_be_key.shape[1]
    priors = np.repeat(np.arange(n_places) <= n_places - SHORTEST_BLOCK, len(RUN_FIXES))
    breadth, best, ratios = _search(*rooms, priors / priors.sum(), True)
    starts, fixes = np.divmod(best, len(RUN_FIXES))
    later = stretches(rooms, starts, np.full_like(starts, n_places))
    cells = later & ~np.logical_or.accumulate(later & ~rooms.could_be_key, axis=1)
    return Found(breadth, ratios, cells, np.repeat(RUN_FIXES[fixes], np.diff(rooms.bounds)) * ~cells[:, -1])


def search_spreads(rooms: Rooms) -> list[Found]:
    """Wrong answers put right at random, other ones for each student: one hypothesis for each of SPREAD_FIXES."""
    cells, n_rooms = rooms.could_be_key, len(rooms.shares)
    ways, left_wrong = _ways_among(rooms.surprise, cells, max(SPREAD_FIXES)), (~cells).sum(axis=1)
    found = []
    for fixes in SPREAD_FIXES:
        choices = comb(np.arange(cells.shape[1] + 1) + fixes, fixes)[left_wrong]
        # With no wrong answer left, there may have been fewer to fix.
        ratios = np.where(left_wrong == 0, ways[: fixes + 1].sum(axis=0), ways[fixes] / choices)
        found.append(Found(np.zeros(n_rooms), ratios, cells, fixes * (left_wrong > 0)))
    return found


@compiled
def _search(
    surprise: Floats, could_be_key: Bools, bounds: Ints, shares: Floats, priors: Floats, runs: bool
) -> tuple[Floats, Ints, Floats]:
    """Each room's breadth and best hypothesis, and its students' ratios under that one."""
    breadth, best = np.zeros(len(shares)), np.zeros(len(shares), np.int64)
    best_ratios, ways = np.zeros((2, len(could_be_key))), np.zeros((2, RUN_FIXES[-1] + 1))
    for room in range(len(shares)):
        first, size = bounds[room], bounds[room + 1] - bounds[room]
        ratios = np.zeros((size, 2, len(priors)), np.float32)
        for student in range(size):
            if runs:
                _run_ratios(surprise, could_be_key, first + student, ways, ratios[student])
            else:
                _block_ratios(surprise, could_be_key, first + student, ratios[student])
        breadth[room], best[room] = _weigh(ratios, priors, shares[room])
        for student in range(size):
            for node in range(2):
                best_ratios[node, first + student] = ratios[student, node, best[room]]
    return breadth, best, best_ratios


@compiled
def _weigh(ratios: Floats, priors: Floats, shares: Floats) -> tuple[float, int]:
    """The breadth, and the best hypothesis. ratios: (students, 2, hypotheses)."""
    products, capped = np.full((len(shares), len(priors)), 1.0), np.zeros(len(priors))
    for student in range(len(ratios)):
        for each in range(len(priors)):
            capped[each] = min((ratios[student, 0, each] + ratios[student, 1, each]) / 2, LARGEST_RATIO)
        rescale = 1 / products.max() if student % RESCALE_EVERY == RESCALE_EVERY - 1 else 1.0
        for index in range(len(shares)):
            untouched, touched = (1 - shares[index]) * rescale, shares[index] * rescale
            for each in range(len(priors)):
                products[index, each] *= untouched + touched * capped[each]
    total, best, best_ratio = 0.0, 0, 0.0
    for each in range(len(priors)):
        ratio = 0.0
        for index in range(len(shares)):
            ratio += SHARE_WEIGHTS[index] * products[index, each]
        total += priors[each] * ratio
        if priors[each] * ratio > priors[best] * best_ratio:
            best, best_ratio = each, ratio
    return np.log(total / best_ratio) if best_ratio > 0 else -np.inf, best


@compiled
def _block_ratios(surprise: Floats, could_be_key: Bools, student: int, ratios: Floats) -> None:
    """ratios: (2, starts x lengths). A sheet with a wrong answer in the stretch was not touched, and keeps its 0."""
    stop = n_places = could_be_key.shape[1]
    for start in range(n_places - 1, -1, -1):
        stop = stop if could_be_key[student, start] else start
        if stop - start >= SHORTEST_BLOCK:
            low = high = np.float32(1)
            for place in range(start, min(stop, start + LONGEST_BLOCK)):
                low, high = low * surprise[0, student, place], high * surprise[1, student, place]
                if place - start + 1 >= SHORTEST_BLOCK:
                    each = start * (LONGEST_BLOCK - SHORTEST_BLOCK + 1) + place - start + 1 - SHORTEST_BLOCK
                    ratios[0, each], ratios[1, each] = low, high


@compiled
def _add_right_answer(ways: Floats, low_surprise: float, high_surprise: float) -> None:
    """ways[node, k]: over all sets of k of the right answers so far, the summed odds that just those were wrong."""
    for count in range(ways.shape[1] - 1, 0, -1):
        ways[0, count] += (low_surprise - 1) * ways[0, count - 1]
        ways[1, count] += (high_surprise - 1) * ways[1, count - 1]


@compiled
def _start_ways(ways: Floats) -> None:
    for count in range(ways.shape[1]):
        ways[0, count] = ways[1, count] = count == 0


@compiled
def _run_ratios(surprise: Floats, could_be_key: Bools, student: int, ways: Floats, ratios: Floats) -> None:
    """ratios: (2, starts x fixes)."""
    _start_ways(ways)
    reaches_end = True
    for start in range(could_be_key.shape[1] - 1, -1, -1):
        if not could_be_key[student, start]:
            _start_ways(ways)
            reaches_end = False
            continue
        _add_right_answer(ways, surprise[0, student, start], surprise[1, student, start])
        for node in range(2):
            for index in range(len(RUN_FIXES)):
                ratio = ways[node, RUN_FIXES[index]]
                if reaches_end:  # with no wrong answer left after the start, there may have been fewer to fix
                    for fewer in range(RUN_FIXES[index]):
                        ratio += ways[node, fewer]
                ratios[node, start * len(RUN_FIXES) + index] = ratio


@compiled
def _ways_among(surprise: Floats, cells: Bools, most_fixes: int) -> Floats:
    """Returns (fixes from 0, 2, students)."""
    by_student, ways = np.zeros((most_fixes + 1, 2, len(cells))), np.zeros((2, most_fixes + 1))
    for student in range(len(cells)):
        _start_ways(ways)
        for place in range(cells.shape[1]):
            if cells[student, place]:
                _add_right_answer(ways, surprise[0, student, place], surprise[1, student, place])
        for fixes in range(most_fixes + 1):
            by_student[fixes, 0, student], by_student[fixes, 1, student] = ways[0, fixes], ways[1, fixes]
    return by_student
