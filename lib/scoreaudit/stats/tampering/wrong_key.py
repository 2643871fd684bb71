"""Search each room for a key with slips in it, written over a stretch. See hypotheses.py for the terms.

Only a string that several students hold can count, so the search follows groups of students with the same answers,
which split and soon die out as the stretch grows. Each form has a string of its own, or is left alone.
"""

import numpy as np

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.tampering.hypotheses import LARGEST_RATIO, SHARE_WEIGHTS, Found, Rooms, written_over
from scoreaudit.stats.tampering.stretches import LONGEST_BLOCK

SLIP_CHANCE, MOST_SLIPS, FEWEST_SHARING, SHORTEST = 0.25, 4, 3, 5
N_SHARES = len(SHARE_WEIGHTS)


def search_wrong_keys(rooms: Rooms) -> Found:
    answers, priors = rooms.answers, _priors(rooms.answers)
    log_untouched = np.log(SHARE_WEIGHTS) + np.diff(rooms.bounds)[:, None] * np.log1p(-rooms.shares)
    breadth, windows, holds = _search(
        rooms.near_surprise, answers.right, answers.options, answers.form, priors, rooms.bounds,
        rooms.shares / (1 - rooms.shares), log_untouched,
    )  # fmt: skip
    n_windows = max(answers.options.shape[1] - SHORTEST + 1, 1) * (LONGEST_BLOCK - SHORTEST + 1)
    cells = rooms.stretches(*windows)
    return written_over(rooms, breadth - np.log(n_windows), cells, match=(cells & holds[:, None]).astype(np.float32))


def whole_sheets(rooms: Rooms) -> Found:
    """One string on whole sheets: each room's commonest that has a wrong answer, however many."""
    answers = rooms.answers
    weights = np.random.default_rng(0).integers(2**40, size=answers.options.shape[1] + 1)
    string = answers.options @ weights[1:] + answers.form * weights[0]
    _, first, kind, counts = np.unique([rooms.room, string], True, True, True, axis=1)
    counts *= (rooms.answered & ~answers.right).any(axis=1)[first]
    best = np.lexsort((counts, rooms.room[first]))[np.bincount(rooms.room[first]).cumsum() - 1]
    holds = ((kind == best[rooms.room]) & (counts[kind] >= FEWEST_SHARING))[:, None]
    log_prior = np.log(_priors(answers.take(first[best]))).sum(axis=1, where=rooms.answered[first[best]])
    cells = np.where(holds, rooms.answered, True)
    return written_over(rooms, log_prior, cells, match=(cells & holds).astype(np.float32))


def _priors(answers: Answers) -> Floats:
    """The chance that a teacher's key has each answer. Returns (students, places)."""
    n_wrong_options = np.maximum(answers.option_counts - answers.key.sum(axis=1), 1)
    slip_chances = (SLIP_CHANCE / n_wrong_options).astype(np.float32)[answers.form_items][answers.form]
    return np.where(answers.right, np.float32(1 - SLIP_CHANCE), slip_chances)


@compiled
def _search(
    surprise: Floats,
    right: Bools,
    options: Ints,
    form: Ints,
    priors: Floats,
    bounds: Ints,
    odds: Floats,
    log_untouched: Floats,
) -> tuple[Floats, Ints, Bools]:
    """Each room's breadth, its best stretch's start and stop, and who holds the string there."""
    n_places, n_symbols, n_forms = right.shape[1], max(int(options.max()), 0) + 2, form.max() + 1
    breadth, windows = np.full(len(odds), -np.inf), np.zeros((2, len(odds)), np.int64)
    holds, chosen = np.zeros(len(right), np.bool_), np.zeros(n_forms, np.int64)
    chains, counts = np.zeros(n_symbols, np.int64), np.zeros(n_symbols, np.int64)
    for room in range(len(odds)):
        first, size = bounds[room], bounds[room + 1] - bounds[room]
        # The members of a group stand in a chain: `after` gives the next, and `heads` the first of each group.
        heads, next_heads = np.zeros(size + n_forms, np.int64), np.zeros(size + n_forms, np.int64)
        low, high, prior = np.zeros(size), np.zeros(size), np.zeros(size)
        after, slips = np.zeros(size, np.int64), np.zeros(size, np.int64)
        log_total, best_weighted, best_log_ratio = -np.inf, -np.inf, 0.0
        for start in range(n_places - SHORTEST + 1):
            for own_form in range(n_forms):
                heads[own_form] = -1
            for student in range(size):
                after[student], heads[form[first + student]] = heads[form[first + student]], student
                slips[student], low[student], high[student], prior[student] = 0, 1, 1, 1
            n_groups = n_forms
            for place in range(start, min(start + LONGEST_BLOCK, n_places)):
                n_kept, any_slips = 0, False
                for group in range(n_groups):
                    for symbol in range(n_symbols):
                        chains[symbol], counts[symbol] = -1, 0
                    student = heads[group]
                    while student >= 0:
                        row, following = first + student, after[student]
                        symbol = max(options[row, place] + 1, 0)
                        after[student], chains[symbol], counts[symbol] = chains[symbol], student, counts[symbol] + 1
                        low[student] *= surprise[0, row, place]
                        high[student] *= surprise[1, row, place]
                        prior[student] *= priors[row, place]
                        slips[student] += not right[row, place]
                        student = following
                    for symbol in range(1, n_symbols):
                        if counts[symbol] >= FEWEST_SHARING and slips[chains[symbol]] <= MOST_SLIPS:
                            next_heads[n_kept], n_kept = chains[symbol], n_kept + 1
                            any_slips |= slips[chains[symbol]] > 0
                heads, next_heads, n_groups = next_heads, heads, n_kept
                if place - start + 1 < SHORTEST or not any_slips:
                    continue
                log_sum, weighted, log_ratio = _weigh_strings(
                    heads[:n_groups], after, low, high, prior, slips, form[first:], odds[room], log_untouched[room],
                    chosen,
                )  # fmt: skip
                log_total = np.logaddexp(log_total, log_sum)
                if weighted > best_weighted:
                    best_weighted, best_log_ratio = weighted, log_ratio
                    windows[0, room], windows[1, room] = start, place + 1
                    for row in range(first, first + size):
                        holds[row] = False
                    for own_form in range(n_forms):
                        student = chosen[own_form]
                        while student >= 0:
                            holds[first + student], student = True, after[student]
        breadth[room] = log_total - best_log_ratio
    return breadth, windows, holds


@compiled
def _weigh_strings(
    heads: Ints,
    after: Ints,
    low: Floats,
    high: Floats,
    prior: Floats,
    slips: Ints,
    form: Ints,
    odds: Floats,
    log_untouched: Floats,
    chosen: Ints,
) -> tuple[float, float, float]:
    """One stretch's log sum of prior x ratio, its largest term, and that term's ratio. Sets each form's best group.

    A form's groups are consecutive. Its ratio stops rising at 1e250.
    """
    # By share: the product over forms of (1 + the sum over strings), less 1; and that of each form's best ratio.
    table, log_prior, group = np.zeros((5, N_SHARES)), 0.0, 0
    log_sums, log_bests, sums, bests, ratios = table[0], table[1], table[2], table[3], table[4]
    for index in range(N_SHARES):
        log_sums[index] = -np.inf
    for index in range(len(chosen)):
        chosen[index] = -1
    while group < len(heads):
        own_form, best = form[heads[group]], 0.0
        while group < len(heads) and form[heads[group]] == own_form:
            head, group = heads[group], group + 1
            if not slips[head]:
                continue
            for index in range(N_SHARES):
                ratios[index], student = 1, head
                while student >= 0:
                    ratio = min((low[student] + high[student]) / 2, LARGEST_RATIO)
                    ratios[index], student = min(ratios[index] * (1 + odds[index] * ratio), 1e250), after[student]
                sums[index] += prior[head] * ratios[index]
            if prior[head] * ratios[1] > best:
                best, chosen[own_form] = prior[head] * ratios[1], head
                for index in range(N_SHARES):
                    bests[index] = ratios[index]
        if best > 0:
            log_prior += np.log(prior[chosen[own_form]])
            for index in range(N_SHARES):
                log_sums[index] = np.logaddexp(log_sums[index] + np.log1p(sums[index]), np.log(sums[index]))
                log_bests[index], sums[index] = log_bests[index] + np.log(bests[index]), 0
    log_sum = log_ratio = -np.inf
    for index in range(N_SHARES):
        log_sum = np.logaddexp(log_sum, log_untouched[index] + log_sums[index])
        log_ratio = np.logaddexp(log_ratio, log_untouched[index] + log_bests[index])
    return log_sum, log_ratio + log_prior, log_ratio
