"""Search each room for the key written over any set of items. See search.py for the terms.

There are too many sets to visit. A beam search among the items with the most excess right answers visits those that
hold nearly all of the sum, and leaving out the rest can only lower a room's score.
"""

import numpy as np

from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.tampering.search import LARGEST_RATIO, RESCALE_EVERY, Found, Rooms

FEWEST_ITEMS, MOST_ITEMS, CANDIDATES, BEAM_WIDTH = 3, 10, 24, 5


def search_scattered(rooms: Rooms, items: Ints, excess: Floats) -> Found:
    """items: (students, places). excess: (rooms, items), of right answers, as z-scores; -inf for an item not seen."""
    n_seen, room = np.isfinite(excess).sum(axis=1), np.repeat(np.arange(len(excess)), np.diff(rooms.bounds))
    ranks = np.argsort(np.argsort(-excess, axis=1, kind="stable"), axis=1)
    columns = np.minimum(ranks, CANDIDATES).astype(np.int32).ravel()[items + (room * excess.shape[1])[:, None]]
    breadth, sets, ratios = _search(*rooms[:3], columns, n_seen)
    return Found(breadth, ratios, (sets.astype(np.int32)[room, None] >> columns & 1).astype(bool), np.zeros_like(room))


@compiled
def _search(
    surprise: Floats, could_be_key: Bools, bounds: Ints, columns: Ints, n_seen: Ints
) -> tuple[Floats, Ints, Floats]:
    """A set is a bit per candidate. columns: (students, places), each cell's candidate, or CANDIDATES for none."""
    breadth, best_sets = np.full(len(n_seen), -np.inf), np.zeros(len(n_seen), np.int64)
    best_ratios = np.full((2, len(columns)), 1.0)
    for room in range(len(n_seen)):
        first, n_students = bounds[room], bounds[room + 1] - bounds[room]
        factors = np.full((n_students, 2, CANDIDATES + 1), 1.0)
        for student in range(n_students):
            for place in range(columns.shape[1]):
                for node in range(2):
                    factor = surprise[node, first + student, place] * could_be_key[first + student, place]
                    factors[student, node, columns[first + student, place]] *= factor
        sets: Ints = np.zeros(BEAM_WIDTH, np.int64)
        ratios, width = np.full((BEAM_WIDTH, n_students, 2), 1.0), 1
        log_prior, log_total, best_weighted, best_log_ratio = (
            -np.log(MOST_ITEMS - FEWEST_ITEMS + 1),
            -np.inf,
            -np.inf,
            0.0,
        )
        for size in range(1, min(MOST_ITEMS, n_seen[room]) + 1):
            log_prior -= np.log((n_seen[room] - size + 1) / size)
            log_ratios = _extensions(factors, ratios, sets, width, min(n_seen[room], CANDIDATES))
            top, total = log_ratios.max(), 0.0
            for log_ratio in log_ratios:
                if log_ratio > top - 6:
                    total += np.exp(log_ratio - top)
            sets, ratios, width = _keep_best(log_ratios, factors, ratios, sets)
            if size >= FEWEST_ITEMS:
                log_total = np.logaddexp(log_total, top + np.log(total) + log_prior)
                if top + log_prior > best_weighted:
                    best_weighted, best_log_ratio, best_sets[room] = float(top + log_prior), float(top), sets[0]
                    for student in range(n_students):
                        for node in range(2):
                            best_ratios[node, first + student] = ratios[0, student, node]
        breadth[room] = log_total - best_log_ratio
    return breadth, best_sets, best_ratios


@compiled
def _extensions(factors: Floats, ratios: Floats, sets: Ints, width: int, n_candidates: int) -> Floats:
    """The room's log ratio, with half of it touched, for each set and one more item; -inf for a repeat."""
    log_ratios, products = np.zeros(width * CANDIDATES), np.full(CANDIDATES, 1.0)
    for parent in range(width):
        for student in range(len(factors)):
            low, high = ratios[parent, student, 0] / 2, ratios[parent, student, 1] / 2
            if low > 0:
                for column in range(factors.shape[2] - 1):
                    ratio = low * factors[student, 0, column] + high * factors[student, 1, column]
                    products[column] *= 1 + min(ratio, LARGEST_RATIO)
            if student % RESCALE_EVERY == RESCALE_EVERY - 1 or student == len(factors) - 1:
                for column in range(CANDIDATES):
                    log_ratios[parent * CANDIDATES + column] += np.log(products[column])
                    products[column] = 1
        for column in range(CANDIDATES):
            extended = sets[parent] | 1 << column
            is_repeat = extended == sets[parent] or column >= n_candidates
            for earlier in range(parent):
                is_repeat |= sets[earlier] & extended == sets[earlier]
            log_ratios[parent * CANDIDATES + column] -= np.inf if is_repeat else len(factors) * np.log(2)
    return log_ratios


@compiled
def _keep_best(log_ratios: Floats, factors: Floats, ratios: Floats, sets: Ints) -> tuple[Ints, Floats, int]:
    """The next beam, best first, and its width."""
    next_sets, next_ratios = np.zeros(BEAM_WIDTH, np.int64), np.full(ratios.shape, 1.0)
    for rank in range(BEAM_WIDTH):
        chosen = 0
        for each in range(len(log_ratios)):
            chosen = each if log_ratios[each] > log_ratios[chosen] else chosen
        if log_ratios[chosen] == -np.inf:
            return next_sets, next_ratios, rank
        parent, column = divmod(chosen, CANDIDATES)
        next_sets[rank], log_ratios[chosen] = sets[parent] | 1 << column, -np.inf
        for student in range(len(factors)):
            for node in range(2):
                next_ratios[rank, student, node] = ratios[parent, student, node] * factors[student, node, column]
    return next_sets, next_ratios, BEAM_WIDTH
