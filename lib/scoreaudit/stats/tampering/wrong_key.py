"""Search each room for a key with slips in it, written over a stretch. See search.py for the terms.

Only a string that several students hold can count, so the search follows groups of students with the same answers,
which split and soon die out as the stretch grows.
"""

import numpy as np

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.paper.measures import answer_symbols
from scoreaudit.stats.tampering.search import LARGEST_RATIO, LONGEST_BLOCK, SHARE_WEIGHTS, Found, Rooms, stretches

SLIP_CHANCE, MOST_SLIPS, FEWEST_SHARING, SHORTEST = 0.25, 4, 3, 5


def search_wrong_keys(rooms: Rooms, answers: Answers) -> Found:
    n_wrong_options = np.maximum(answers.option_counts - answers.key.sum(axis=1), 1)
    slip_chances = (SLIP_CHANCE / n_wrong_options).astype(np.float32)[answers.form_items][answers.form]
    priors = np.where(answers.right, np.float32(1 - SLIP_CHANCE), slip_chances)
    log_untouched = np.log(SHARE_WEIGHTS) + np.diff(rooms.bounds)[:, None] * np.log1p(-rooms.shares)
    weights = np.exp(log_untouched - log_untouched.max(axis=1, keepdims=True))
    symbols, odds = answer_symbols(answers), rooms.shares / (1 - rooms.shares)
    breadth, windows, ratios = _search(rooms.surprise, answers.right, symbols, priors, rooms.bounds, odds, weights)
    n_windows = max(answers.options.shape[1] - SHORTEST + 1, 1) * (LONGEST_BLOCK - SHORTEST + 1)
    return Found(breadth - np.log(n_windows), ratios, stretches(rooms, *windows), np.zeros(len(answers), int))


@compiled
def _search(
    surprise: Floats, right: Bools, symbols: Ints, priors: Floats, bounds: Ints, odds: Floats, weights: Floats
) -> tuple[Floats, Ints, Floats]:
    """Each room's breadth, its best stretch's start and stop, and its students' ratios."""
    n_places, n_symbols = right.shape[1], symbols.max() + 2
    breadth, windows = np.full(len(odds), -np.inf), np.zeros((2, len(odds)), np.int64)
    best_ratios = np.zeros((2, len(right)))
    for room in range(len(odds)):
        first, size = bounds[room], bounds[room + 1] - bounds[room]
        # The members of a group stand in a chain: `after` gives the next, and `heads` the first of each group.
        heads, next_heads, after = np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size, np.int64)
        chains, counts = np.zeros(n_symbols, np.int64), np.zeros(n_symbols, np.int64)
        low, high, prior, slips = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size, np.int64)
        log_total, best_weighted, best_log_ratio = -np.inf, -np.inf, 0.0
        for start in range(n_places - SHORTEST + 1):
            for student in range(size):
                after[student], slips[student], low[student], high[student], prior[student] = student - 1, 0, 1, 1, 1
            heads[0], n_groups = size - 1, 1
            for place in range(start, min(start + LONGEST_BLOCK, n_places)):
                n_kept = 0
                for group in range(n_groups):
                    for symbol in range(n_symbols):
                        chains[symbol], counts[symbol] = -1, 0
                    student = heads[group]
                    while student >= 0:
                        row, following = first + student, after[student]
                        symbol = symbols[row, place] + 1
                        after[student], chains[symbol], counts[symbol] = chains[symbol], student, counts[symbol] + 1
                        low[student], high[student] = (
                            low[student] * surprise[0, row, place],
                            high[student] * surprise[1, row, place],
                        )
                        prior[student], slips[student] = (
                            prior[student] * priors[row, place],
                            slips[student] + (not right[row, place]),
                        )
                        student = following
                    for symbol in range(1, n_symbols):
                        if counts[symbol] >= FEWEST_SHARING and slips[chains[symbol]] <= MOST_SLIPS:
                            next_heads[n_kept], n_kept = chains[symbol], n_kept + 1
                heads, next_heads, n_groups = next_heads, heads, n_kept
                for group in range(n_groups if place - start + 1 >= SHORTEST else 0):
                    if not slips[heads[group]]:
                        continue
                    log_ratio = _log_ratio(heads[group], after, low, high, odds[room], weights[room])
                    weighted = log_ratio + np.log(prior[heads[group]])
                    log_total = np.logaddexp(log_total, weighted)
                    if weighted > best_weighted:
                        best_weighted, best_log_ratio = weighted, log_ratio
                        windows[0, room], windows[1, room] = start, place + 1
                        for row in range(first, first + size):
                            best_ratios[0, row] = best_ratios[1, row] = 0
                        student = heads[group]
                        while student >= 0:
                            best_ratios[0, first + student], best_ratios[1, first + student] = (
                                low[student],
                                high[student],
                            )
                            student = after[student]
        breadth[room] = log_total - best_log_ratio
    return breadth, windows, best_ratios


@compiled
def _log_ratio(head: int, after: Ints, low: Floats, high: Floats, odds: Floats, weights: Floats) -> float:
    """The room's log ratio, up to a constant, if this group's string is the teacher's. It stops rising near 700."""
    total = 0.0
    for index in range(len(odds)):
        product, student = weights[index], head
        while student >= 0:
            product = min(product * (1 + odds[index] * min((low[student] + high[student]) / 2, LARGEST_RATIO)), 1e300)
            student = after[student]
        total += product
    return np.log(total)
