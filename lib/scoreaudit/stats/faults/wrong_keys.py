"""A form's key that is not the key of these answers."""

from dataclasses import dataclass

import numpy as np

from scoreaudit.stats.arrays import Bools, Floats
from scoreaudit.stats.faults.misreadings import SHIFTS, SHORTEST_STRETCH

FEWEST_STUDENTS = 10
# Above chance, a true key earns at least this share of what the commonest options earn, less a margin for hard tests.
LEAST_SHARE, MARGIN = 0.7, 0.11
ABOUT_CHANCE = 0.04
SHIFT_GAIN, SHIFT_Z = 0.15, 2.8  # the mean rise in the share right, and its sum over the root of its squares


@dataclass(frozen=True)
class KeyFit:
    share_right: float
    is_by_chance: bool  # as if the students had guessed
    is_wrong: bool  # since they agree on other options
    shift: int = 0  # the key's letters belong so many positions further on
    start: int = 0  # from this position, counted from 0


def key_fit(counts: Floats, key: Bools, n_options: Floats) -> KeyFit | None:
    """counts, key: (positions, options), the key being empty where nothing is scored. n_options: (positions,)."""
    marked = counts.sum(axis=1)
    is_judged = key.any(axis=1) & (marked >= FEWEST_STUDENTS)
    if is_judged.sum() < SHORTEST_STRETCH:
        return None
    shares = counts / np.maximum(marked, 1)[:, None]
    right, chance = (shares * key).sum(axis=1), key.sum(axis=1) / n_options
    best = 0.0, 0, 0
    for shift in SHIFTS:
        stays = np.isin(np.arange(len(key)) + shift, np.flatnonzero(marked >= FEWEST_STUDENTS)) & is_judged
        gains = np.where(stays, (np.roll(shares, -shift, axis=0) * key).sum(axis=1) - right, 0)
        n, total, squares = (np.cumsum(terms[::-1])[::-1] for terms in (stays, gains, gains**2))
        total = np.where((total > SHIFT_GAIN * n) & (total > SHIFT_Z * np.sqrt(squares)), total, 0)
        best = max(best, (float(total.max()), shift, int(total.argmax()))) if total.any() else best
    commonest = shares.max(axis=1) - 0.5 / np.sqrt(np.maximum(marked, 1))  # less what luck adds to the largest share
    earned, possible = (float((share - chance)[is_judged].mean()) for share in (right, commonest))
    is_wrong = best[0] > 0 or earned < LEAST_SHARE * possible - MARGIN
    return KeyFit(float(right[is_judged].mean()), earned < ABOUT_CHANCE, is_wrong, *best[1:])
