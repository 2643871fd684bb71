"""Who is helped: students who stand together in last year's score, or just under some score on this test.

A few answers put right at random are nearly invisible in any students, but not in students chosen by a rule.
Every cut score is tried, whether or not one is known. See hypotheses.py for the terms.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.tampering.hypotheses import LARGEST_RATIO, RESCALE_EVERY

RANKS = 20  # levels of last year's score within a room; one more is for students who have none
BANDS = ((0, 0.2), (0, 0.35), (0, 0.5), (0, 0.7), (0.15, 0.5), (0.25, 0.6), (0.35, 0.7), (0.2, 0.8), (0.5, 0.85))
IN_BAND, OUT_OF_BAND = 0.92, 0.02  # the chance of being chosen
BLURS = (0.02, 0.1)  # of a band's edges, in ranks from 0 to 1: a teacher goes by more than one score
MOST_FIXES, SCORE_BANDS = 13, 16
CUT_DEPTHS, OVER_THE_CUT = (4, 7, 11), (0.5, 0.35, 0.15)  # points under it; the chance of ending 0, 1 or 2 above


class Rules(NamedTuple):
    """Ways to choose students by their level, all as likely."""

    stays: Floats  # (levels, rules): the chance that a student seen at that level was left alone
    comes: Floats  # (levels, treatments, rules): the chance of each treatment for one who is then seen at that level


class Chosen(NamedTuple):
    breadth: Floats  # (rooms,)
    untouched: Floats  # (students,)
    treatments: Floats  # (students, treatments)


def ranks_in_rooms(scores: Floats, room: Ints) -> Ints:
    """Each student's level from 0, alike for ties; RANKS with no score."""
    known = np.flatnonzero(np.isfinite(scores))
    values = np.unique(scores[known], return_inverse=True)[1] + room[known].astype(np.int64) * len(known)
    ordered, sizes = np.sort(values), np.bincount(room[known], minlength=room.max() + 1)
    middle = (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / 2
    levels = np.full(len(scores), RANKS)
    levels[known] = RANKS * (middle - (sizes.cumsum() - sizes)[room[known]]) / sizes[room[known]]
    return levels


def by_rank(treatments: Floats) -> Rules:
    """treatments: (kinds, treatments), the chances of each under each kind of help."""
    ranks = (np.arange(RANKS) + 0.5) / RANKS
    bands = np.array([_band(ranks, low or -1, high, blur) for (low, high), blur in product(BANDS, BLURS)]).T
    bands = np.vstack([bands, bands.mean(axis=0)])
    comes = np.einsum("lb,kt->ltkb", bands, treatments).reshape(RANKS + 1, treatments.shape[1], -1)
    return Rules(1 - comes.sum(axis=1), comes)


def about(fixes: tuple[int, ...]) -> Floats:
    """The chance of each number of fixes, if it is about one of these. Returns (len(fixes), MOST_FIXES + 1)."""
    chances = np.exp(-((np.arange(MOST_FIXES + 1) - np.array(fixes)[:, None]) ** 2) / 1.2)
    return chances / chances.sum(axis=1, keepdims=True)


@cache
def by_score(n_places: int, fixes: tuple[int, ...], widths: tuple[float, ...]) -> Rules:
    """Levels are numbers wrong, and treatments numbers of fixes. A band of honest scores is emptied.

    widths: of the bands, as shares of the test. One of 1 holds all the weakest.
    """
    wrong = np.arange(n_places + 1)
    edges = product(np.linspace(0.15, 0.85, SCORE_BANDS), widths)
    bands = np.array([_band(wrong / n_places, low, low + width, 0.012) for low, width in edges]).T
    return _moving(np.einsum("lb,kt->ltkb", bands, about(fixes)).reshape(n_places + 1, MOST_FIXES + 1, -1))


@cache
def to_a_cut(n_places: int, cuts: range) -> Rules:
    """Levels and treatments as for `by_score`. Those just under a cut, a number wrong, are lifted to it."""
    wrong, fixes, cut, depth = np.ix_(range(n_places + 1), range(MOST_FIXES + 1), cuts, CUT_DEPTHS)
    over = fixes - (wrong - cut)
    chances = sum(chance * (over == points) for points, chance in enumerate(OVER_THE_CUT))
    return _moving((IN_BAND * chances * (wrong > cut) * (wrong <= cut + depth)).reshape(n_places + 1, fixes.size, -1))


def choose(rules: Rules, level: Ints, ratios: Floats, room_bounds: Ints) -> Chosen:
    """Each room's best rule. ratios: (students, treatments)."""
    stays, comes = (np.ascontiguousarray(table, np.float32) for table in rules)
    breadth, best = _best_rules(stays, comes, level, np.minimum(ratios, LARGEST_RATIO).astype(np.float32), room_bounds)
    rule = np.repeat(best, np.diff(room_bounds))
    return Chosen(breadth, rules.stays[level, rule], rules.comes[level, :, rule])


def _band(values: Floats, low: float, high: float, blur: float) -> Floats:
    inside = (np.tanh((values - low) / blur) - np.tanh((values - high) / blur)) / 2
    return OUT_OF_BAND + (IN_BAND - OUT_OF_BAND) * inside


def _moving(chances: Floats) -> Rules:
    """chances: (numbers wrong before, fixes, rules). A fix changes the level at which a student is seen."""
    wrong, fixes = np.ix_(np.arange(len(chances)), np.arange(MOST_FIXES + 1))
    chances = chances * (fixes <= wrong)[:, :, None]
    comes = np.pad(chances, ((0, MOST_FIXES), (0, 0), (0, 0)))[wrong + fixes, fixes]
    return Rules(1 - chances.sum(axis=1), comes)


@compiled
def _best_rules(stays: Floats, comes: Floats, level: Ints, ratios: Floats, bounds: Ints) -> tuple[Floats, Ints]:
    n_rules = stays.shape[1]
    breadth, best = np.zeros(len(bounds) - 1), np.zeros(len(bounds) - 1, np.int64)
    products, terms = np.zeros(n_rules), np.zeros(n_rules, np.float32)
    for room in range(len(best)):
        for rule in range(n_rules):
            products[rule] = 1
        for student in range(bounds[room], bounds[room + 1]):
            own = level[student]
            for rule in range(n_rules):
                terms[rule] = stays[own, rule]
            for treatment in range(ratios.shape[1]):
                ratio = ratios[student, treatment]
                for rule in range(n_rules):
                    terms[rule] += comes[own, treatment, rule] * ratio
            rescale = 1 / products.max() if (student - bounds[room]) % RESCALE_EVERY == RESCALE_EVERY - 1 else 1.0
            for rule in range(n_rules):
                products[rule] *= rescale * terms[rule]
        best[room] = products.argmax()
        breadth[room] = np.log(products.sum() / n_rules / products[best[room]])
    return breadth, best
