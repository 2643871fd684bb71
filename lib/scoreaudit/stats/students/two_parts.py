"""Compare a student's answers on one part of a test with those on the rest: changed items, or items that leaked."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.irt import BinaryModel
from scoreaudit.stats.irt.modes import modal_abilities
from scoreaudit.stats.tails import log_poisson_binomial_tail

_NEVER_CERTAIN = 1e-12


def right_chances(binary: BinaryModel, abilities: Floats, items: Ints) -> tuple[Floats, Floats]:
    """The chance of a right answer, and its derivative in ability. items: (rows, columns), as are the results."""
    slope, guessing = binary.slope[items], binary.guessing[items]
    knows = np.clip(expit(abilities[:, None] * slope + binary.intercept[items]), _NEVER_CERTAIN, 1 - _NEVER_CERTAIN)
    return guessing + (1 - guessing) * knows, (1 - guessing) * slope * knows * (1 - knows)


class Excess(NamedTuple):
    """Right answers in the part, against the ability that the rest shows. NaN for a student who lacks either."""

    right: Floats  # (students,), as are all but `chances`
    expected: Floats
    variance: Floats
    ability_variance: Floats  # what the error in that ability adds
    chances: Floats  # (students, places): 0 outside the part

    def log_tail(self) -> Floats:
        """The generalised binomial test."""
        tails = log_poisson_binomial_tail(self.chances, np.nan_to_num(self.right).astype(int))
        return np.where(np.isnan(self.right), np.nan, tails)


def excess_in_part(scores: Answers, binary: BinaryModel, part: Bools) -> Excess:
    """The terms of the erasure detection index (Wollack, Cohen & Eckerly 2015; Sinharay 2018).

    scores: from `scored`. part: (students, places).
    """
    inside, outside = part & (scores.options >= 0), ~part & (scores.options >= 0)
    chance, slope = right_chances(binary, modal_abilities(scores.hide(part), binary.log_chances), scores.items)
    has_both = np.where(inside.any(axis=1) & outside.any(axis=1), 1, np.nan)
    variance = chance * (1 - chance)
    information = (slope**2 / variance * outside).sum(axis=1) + _NEVER_CERTAIN
    return Excess(
        (inside & (scores.options == 1)).sum(axis=1) * has_both,
        (chance * inside).sum(axis=1) * has_both,
        (variance * inside).sum(axis=1) * has_both,
        (slope * inside).sum(axis=1) ** 2 / information * has_both,
        chance * inside,
    )


def erasure_index(right: Floats, expected: Floats, variance: Floats, correction: float = 0.0) -> Floats:
    """For a student or, from sums over its students, for a group. NaN where nothing was changed."""
    return (right - expected - correction) / np.sqrt(np.where(variance > 0, variance, np.nan))


def likelihood_root(scores: Answers, binary: BinaryModel, part: Bools) -> Floats:
    """Signed root of the likelihood ratio of two abilities to one (Sinharay 2017); above 0 if the part went better.

    NaN for a student with no answer in the part, or none outside it. Returns (students,).
    """
    (inside, in_fit), (outside, out_fit), (_, one_fit) = (
        _best_fit(each, binary) for each in (scores.hide(~part), scores.hide(part), scores)
    )
    answered = scores.options >= 0
    has_both = (answered & part).any(axis=1) & (answered & ~part).any(axis=1)
    return np.where(
        has_both, np.sign(inside - outside) * np.sqrt(np.maximum(2 * (in_fit + out_fit - one_fit), 0)), np.nan
    )


def _best_fit(scores: Answers, binary: BinaryModel) -> tuple[Floats, Floats]:
    """Maximum likelihood abilities, and their log likelihoods."""
    abilities = modal_abilities(scores, binary.log_chances)
    chance = right_chances(binary, abilities, scores.items)[0]
    return abilities, (np.log(np.where(scores.options == 1, chance, 1 - chance)) * (scores.options >= 0)).sum(axis=1)
