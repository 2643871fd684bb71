"""Search each room for right answers on consecutive items. See hypotheses.py for the terms."""

import numpy as np

from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.tampering.hypotheses import (
    LARGEST_RATIO,
    NODES,
    RESCALE_EVERY,
    SHARE_WEIGHTS,
    Found,
    Rooms,
    ways_to_fix,
    written_over,
)

SHORTEST_BLOCK, LONGEST_BLOCK = 4, 15
SHORTEST_OWN_BLOCK, LONGEST_OWN_BLOCK = 5, 12
RUN_FIXES = np.array([2, 3, 4, 6, 8])


def search_blocks(rooms: Rooms) -> Found:
    """The key, written over a stretch of consecutive items. Shorter stretches are likelier."""
    n_places, lengths = rooms.could_be_key.shape[1], np.arange(SHORTEST_BLOCK, LONGEST_BLOCK + 1)
    priors = (np.arange(n_places)[:, None] + lengths <= n_places) / lengths
    breadth, best = _search(*_arrays(rooms), priors.ravel() / priors.sum(), False)
    starts, length = np.divmod(best, len(lengths))
    return written_over(rooms, breadth, rooms.stretches(starts, starts + lengths[length]))


def search_runs(rooms: Rooms) -> Found:
    """From a common start, each student's next few wrong answers put right: all before the first one left wrong."""
    n_places = rooms.could_be_key.shape[1]
    priors = np.repeat(np.arange(n_places) <= n_places - SHORTEST_BLOCK, len(RUN_FIXES))
    breadth, best = _search(*_arrays(rooms), priors / priors.sum(), True)
    starts, index = np.divmod(best, len(RUN_FIXES))
    later, fixes = rooms.stretches(starts, np.full_like(starts, n_places)), RUN_FIXES[index][rooms.room]
    cells = later & ~np.logical_or.accumulate(later & ~rooms.could_be_key, axis=1)
    # With no wrong answer left after the start, there may have been fewer to fix.
    counts, reaches_end = np.arange(RUN_FIXES[-1] + 1), cells[:, -1]
    possible = (counts == fixes[:, None]) | ((counts < fixes[:, None]) & reaches_end[:, None])
    ratios = np.einsum("skn,sk->sn", ways_to_fix(rooms, cells, counts[-1]), possible)
    return Found(breadth, ratios, cells.astype(np.float32), rooms.keyed, 1.0 * fixes * ~reaches_end)


def own_blocks(rooms: Rooms) -> Found:
    """The key, written over another stretch on each sheet. A student's cells are those of the likeliest."""
    n_places, lengths = rooms.could_be_key.shape[1], np.arange(SHORTEST_OWN_BLOCK, LONGEST_OWN_BLOCK + 1)
    sums, cells = _own_blocks(rooms.surprise, rooms.could_be_key)
    n_stretches = max(np.maximum(n_places - lengths + 1, 0).sum(), 1)
    return Found(0.0, sums / n_stretches, cells, rooms.keyed, np.zeros(len(sums)))


def _arrays(rooms: Rooms) -> tuple[Floats, Bools, Ints, Floats]:
    return rooms.near_surprise, rooms.could_be_key, rooms.bounds, rooms.shares


@compiled
def _search(
    surprise: Floats, could_be_key: Bools, bounds: Ints, shares: Floats, priors: Floats, runs: bool
) -> tuple[Floats, Ints]:
    """Each room's breadth and best hypothesis."""
    breadth, best, ways = np.zeros(len(shares)), np.zeros(len(shares), np.int64), np.zeros((2, RUN_FIXES[-1] + 1))
    for room in range(len(shares)):
        first, size = bounds[room], bounds[room + 1] - bounds[room]
        ratios = np.zeros((size, 2, len(priors)), np.float32)
        for student in range(size):
            if runs:
                _run_ratios(surprise, could_be_key, first + student, ways, ratios[student])
            else:
                _block_ratios(surprise, could_be_key, first + student, ratios[student])
        breadth[room], best[room] = _weigh(ratios, priors, shares[room])
    return breadth, best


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
def _own_blocks(surprise: Floats, could_be_key: Bools) -> tuple[Floats, Floats]:
    """Each student's ratios summed over all stretches, and the cells of the one with the highest at a middle node."""
    sums, cells, ratios = np.zeros((len(surprise), NODES)), np.zeros(could_be_key.shape, np.float32), np.zeros(NODES)
    for student in range(len(surprise)):
        stop, best, best_start, best_stop = cells.shape[1], 0.0, 0, 0
        for start in range(cells.shape[1] - 1, -1, -1):
            stop = stop if could_be_key[student, start] else start
            if stop - start < SHORTEST_OWN_BLOCK:
                continue
            for node in range(NODES):
                ratios[node] = 1
            for place in range(start, min(stop, start + LONGEST_OWN_BLOCK)):
                counts = place - start + 1 >= SHORTEST_OWN_BLOCK
                for node in range(NODES):
                    ratios[node] *= surprise[student, place, node]
                    sums[student, node] += counts * ratios[node]
                if ratios[NODES // 2] > best:
                    best, best_start, best_stop = ratios[NODES // 2], start, place + 1
        for place in range(best_start, best_stop):
            cells[student, place] = 1
    return sums, cells
