"""A score for a test from a bank, where the number right says little, since abler students are given harder items."""

import numpy as np
from scipy.special import expit

from scoreaudit.stats.arrays import Floats, Ints, chunks

ROUNDS_IF_KNOWN, ROUNDS = 8, 40
ABILITY_SD, DIFFICULTY_SD = 1.5, 2.0  # of the priors, which keep a perfect score finite
_CHUNK_STUDENTS = 4096


def quick_abilities(items: Ints, points: Ints, most: Ints, a: Floats, b: Floats, c: Floats) -> Floats:
    """The ability at which the points are as expected, each point being a logistic item. NaN without answers.

    items, points: (students, places), with points below 0 for no answer. The others are (items,). A difficulty that is
    NaN is estimated in turn with the abilities.
    """
    is_unknown, has_answers = np.isnan(b), (points >= 0).any(axis=1)
    centre = 0.0 if is_unknown.all() else float(np.nanmean(b))
    worths, a, b, c = (each.astype(np.float32) for each in (most, a, np.nan_to_num(b, nan=centre), c))
    ability = np.full(len(items), centre, np.float32)
    for _ in range(ROUNDS if is_unknown.mean() > 0.1 else ROUNDS_IF_KNOWN):
        surplus, information = np.zeros((2, len(b)))
        for rows in chunks(len(items), _CHUNK_STUDENTS):
            item = np.maximum(items[rows], 0).astype(np.intp)
            slope, worth, guess = a[item] * (points[rows] >= 0), worths[item], c[item]
            knows = expit(slope * (ability[rows, None] - b[item]))
            residual = slope * (points[rows] - worth * (guess + (1 - guess) * knows))
            weight = slope**2 * worth * (1 - guess) * knows * (1 - knows)
            pull = residual.sum(axis=1) - (ability[rows] - centre) / ABILITY_SD**2
            step = np.clip(pull / (weight.sum(axis=1) + ABILITY_SD**-2), -1, 1)
            ability[rows] += step
            if is_unknown.any():
                surplus += np.bincount(item.ravel(), (residual - weight * step[:, None]).ravel(), len(b))
                information += np.bincount(item.ravel(), weight.ravel(), len(b))
        shift = (surplus + (b - centre) / DIFFICULTY_SD**2) / (information + DIFFICULTY_SD**-2)
        b -= is_unknown * np.clip(shift, -1, 1)
    # Sums follow the order of the rows in their last digits, and a score must not.
    return np.where(has_answers, ability.astype(float).round(3), np.nan)
