"""How many rooms cheat: the estimate of Jacob & Levitt (2003, section III), and a mixture estimate from p-values.

Each estimate is a function of sums over units, so that resampling schools is one matrix product. A unit is a room's
test or, for "any subject", a room with all of its tests. `*_terms` give what is summed, as (units, terms);
`*_estimate` take sums shaped (..., terms).
"""

import numpy as np
from scipy.special import comb

from scoreaudit.stats.arrays import Bools, Floats, Ints

CUTOFFS = (0.8, 0.9, 0.95)
MIDDLE = (0.5, 0.75)  # the ranks of ANSWERS that stand for honest rooms
TAIL = 0.01  # the p-value under which the mixture counts rooms
LOWEST_POWER = 0.5


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom > 0, bottom, np.nan)


def in_middle(answers_rank: Floats) -> Bools:
    return (answers_rank >= MIDDLE[0]) & (answers_rank <= MIDDLE[1])


def paper_terms(answers_high: Bools, score_high: Bools, middle: Bools, unit: Ints, n_subjects: int = 0) -> Floats:
    """Arrays: (room-tests,); `unit` counts from 0 with no gaps. Returns (units, 2 + 3 * subjects).

    n_subjects: the most that any unit has, if terms are to be added to those of other units.
    """
    suspect, both, ordinary, ordinary_high = (
        np.bincount(unit, cases)[:, None].astype(int)
        for cases in (answers_high, answers_high & score_high, middle, middle & score_high)
    )
    sizes = np.arange(max(int(np.bincount(unit).max()), n_subjects) + 1)
    sets_of = comb(sizes[:, None], sizes[1:])  # (subjects, size of a set)
    sets = sets_of[ordinary[:, 0]]
    sets_with_high = sets - sets_of[(ordinary - ordinary_high)[:, 0]]
    return np.hstack([np.ones(both.shape), both > 0, suspect == sizes[1:], sets, sets_with_high])


def paper_estimate(sums: Floats) -> Floats:
    """P(some subject has ANSWERS and SCORE high) - sum over k of P(k subjects have ANSWERS high) x b_k.

    b_k is the chance that an honest room has SCORE high in at least one of k subjects. It is measured on the sets of
    k subjects of one room whose ANSWERS are all in the middle, so it knows that a good year lifts several subjects.
    With one subject this is P(both high) - P(ANSWERS high) x P(SCORE high | ANSWERS in the middle).
    """
    suspect, sets, sets_with_high = np.split(sums[..., 2:], 3, axis=-1)
    by_chance = _ratio(sets_with_high, sets)
    if_independent = 1 - (1 - by_chance[..., :1]) ** np.arange(1, sets.shape[-1] + 1)
    by_chance = np.where(sets > 0, by_chance, if_independent)
    return _ratio(sums[..., 1] - (suspect * by_chance).sum(axis=-1), sums[..., 0])


def linear_terms(answers_rank: Floats, answers_high: Bools, score_high: Bools) -> Floats:
    """Arguments: (room-tests,). Returns (room-tests, 9)."""
    rank, middle = answers_rank, in_middle(answers_rank)
    in_tail = [answers_high & score_high, answers_high, answers_high * rank]
    for_line = [middle * term for term in (1.0, rank, rank**2, score_high, rank * score_high)]
    return np.column_stack([np.ones(len(rank)), *in_tail, *for_line])


def middle_line(sums: Floats) -> tuple[Floats, Floats]:
    """Intercept and slope of P(SCORE high) against the rank of ANSWERS, over the middle ranks."""
    rank, rank_squared, high, rank_by_high = (_ratio(sums[..., term], sums[..., 4]) for term in range(5, 9))
    slope = _ratio(rank_by_high - rank * high, np.round(rank_squared - rank**2, 12))
    return high - slope * rank, slope


def linear_estimate(sums: Floats) -> Floats:
    """The excess over the middle ranks' line, projected to the right-hand edge of Figure II."""
    intercept, slope = middle_line(sums)
    return _ratio(sums[..., 1] - intercept * sums[..., 2] - slope * sums[..., 3], sums[..., 0])


def smallest_p(p_values: Floats, unit: Ints) -> Floats:
    """Each unit's smallest p-value, corrected for its number of subjects (Sidak). Returns (units,)."""
    smallest = np.ones(unit.max() + 1)
    np.minimum.at(smallest, unit, p_values)
    return 1 - (1 - smallest) ** np.bincount(unit)


def mixture_terms(p_values: Floats) -> Floats:
    """Returns (units, 3)."""
    return np.column_stack([np.ones(len(p_values)), p_values < TAIL, p_values < TAIL**2])


def mixture_power(sums: Floats) -> Floats:
    """The share of tampered rooms whose p-value is under TAIL.

    Their p-values are taken as Beta(a, 1) (Pounds & Morris 2003), so it is w = TAIL**a, and the excess of rooms under
    TAIL**2 is w + TAIL times that under TAIL. Below the floor, tampering and misfit look alike. The excess
    between the two levels is shrunk by its noise (James & Stein 1961), or a few honest rooms would multiply the rest.
    """
    excess, far_excess = sums[..., 1] - TAIL * sums[..., 0], sums[..., 2] - TAIL**2 * sums[..., 0]
    between, noise = excess - far_excess, 2 * TAIL * sums[..., 0]  # the count's variance, and its calibration's
    between = between * np.maximum(1 - noise / np.maximum(between**2, 1e-300), 0)
    return np.clip(np.nan_to_num(_ratio(far_excess, far_excess + between), nan=1.0) - TAIL, LOWEST_POWER, 1)


def mixture_estimate(sums: Floats) -> Floats:
    """Worked from the far excess, so that a null that is a little off around TAIL does not pass for tampering."""
    far_excess = _ratio(sums[..., 2], sums[..., 0]) - TAIL**2
    return np.clip(far_excess / (mixture_power(sums) ** 2 - TAIL**2), 0, 1)


def mixture_outcome(p_values: Floats) -> Floats:
    """A value for each room whose mean, over any set of rooms, estimates the share tampered with. NaN stays NaN."""
    known = np.isfinite(p_values)
    power = mixture_power(mixture_terms(p_values[known]).sum(axis=0))
    return np.where(known, ((p_values < TAIL) - TAIL) / (power - TAIL), np.nan)


def school_weights(n_schools: int, replicates: int, rng: np.random.Generator) -> Floats:
    """The Bayesian bootstrap's weights, which never drop a rare group of rooms. Returns (replicates, schools)."""
    return rng.standard_exponential((replicates, n_schools))
