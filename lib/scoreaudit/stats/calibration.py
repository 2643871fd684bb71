"""From likelihood ratios to p-values and q-values, by the test's own rooms and pairs.

Under a true null, a log likelihood ratio's tail falls at least as fast as exp(-score). The null is only a model, so the
tail's height and slope are measured where the honest far outnumber the cheats, and continued cautiously from there.
"""

from bisect import bisect
from dataclasses import dataclass
from typing import Self

import numpy as np

from scoreaudit.stats.arrays import Bools, Floats, Ints

TAIL_SHARE = 0.1  # of rooms; the tail is fitted from here on
BEYOND_DOUBT = 9.0  # above the median room's score; such rooms take no part in placing the tail
CHEATING_SCALE, FITTED_RANGE = 8.0, 16.0  # tampered rooms' scores thin out far more slowly than honest ones'
PRIOR_ROOMS, PRIOR_SLOPE = 20, 1.3  # the slope among simulated honest rooms and real schools, and its weight
FAR_TAIL_FROM, FAR_SLOPE = 0.01, 1.2  # too few honest rooms lie further out to measure the slope there
COACHING_FAR_SLOPE = 0.9  # that score has fewer honest rivals, so its tail is about as heavy as a ratio's can be
FEWEST_COMPARISONS = 1_000
# No test has rooms enough to vouch for smaller p-values, and real tails are heavy, so these fall ever more slowly.
UNSEEN_BELOW, UNSEEN_POWER = 1e-4, 3
# However light a test's tail seems, a slight ratio is slight evidence: a small p-value is at least 0.02 / the ratio.
LEAST_P_AT_ZERO, FLOOR_BELOW = 0.02, 0.003

PAIR_SCORE_EDGES = np.arange(-200, 401) / 10
PAIR_TAIL_SHARES = (0.05, 0.01)


def room_p_values(scores: Floats, sizes: Floats, achievement: Floats) -> Floats:
    """For one test's rooms. Each is compared with rooms of its size and achievement."""
    return RoomCalibration.fit(scores, sizes, achievement).p_values(scores, sizes, achievement)


@dataclass(frozen=True)
class RoomCalibration:
    centres: Floats  # (2,): of log size and achievement
    scales: Floats  # (2,)
    leans: Floats  # (2,): how far the tail moves with each
    bulk: Floats  # sorted levelled scores of the rooms below the tail, and then the tail's start
    tail_share: float
    slope: float
    far_slope: float

    @classmethod
    def fit(cls, scores: Floats, sizes: Floats, achievement: Floats, *, far_slope: float = FAR_SLOPE) -> Self:
        is_usual = scores < np.median(scores) + BEYOND_DOUBT
        traits = np.column_stack([np.log(sizes), achievement])
        centres, scales = traits.mean(axis=0), traits.std(axis=0) + 1e-6
        traits = _standardised(sizes, achievement, centres, scales)
        leans = _leans(scores[is_usual], traits[is_usual])
        levelled = scores - traits @ leans
        start = np.quantile(levelled[is_usual], 1 - TAIL_SHARE)
        n_honest, slope = _honest_tail(levelled[(levelled > start) & (levelled < start + FITTED_RANGE)] - start)
        bulk = np.sort(np.append(levelled[levelled < start], start))
        tail_share = max(n_honest / (n_honest + len(bulk)), TAIL_SHARE * 0.75)
        return cls(centres, scales, leans, bulk, tail_share, slope, min(slope, far_slope))

    def p_values(self, scores: Floats, sizes: Floats, achievement: Floats) -> Floats:
        levelled = scores - _standardised(sizes, achievement, self.centres, self.scales) @ self.leans
        excess, near_range = (
            np.maximum(levelled - self.bulk[-1], 0),
            np.log(self.tail_share / FAR_TAIL_FROM) / self.slope,
        )
        fall = self.slope * np.minimum(excess, near_range) + self.far_slope * np.maximum(excess - near_range, 0)
        in_bulk = np.interp(levelled, self.bulk, np.linspace(1, self.tail_share, len(self.bulk)))
        beyond = np.maximum(fall - np.log(self.tail_share / UNSEEN_BELOW), 0)
        in_tail = self.tail_share * np.exp(beyond - fall) * (1 + beyond / UNSEEN_POWER) ** -UNSEEN_POWER
        least = np.exp(np.minimum(np.log(LEAST_P_AT_ZERO) - scores, np.log(FLOOR_BELOW)))
        return np.maximum(np.where(excess > 0, in_tail, in_bulk), least)


def _standardised(sizes: Floats, achievement: Floats, centres: Floats, scales: Floats) -> Floats:
    return np.clip((np.column_stack([np.log(sizes), achievement]) - centres) / scales, -2.5, 2.5)


def _leans(scores: Floats, traits: Floats) -> Floats:
    """With a tail like exp(-score), a trait that moves it by b raises its mean among the rooms in the tail by b.

    Rooms further out weigh more, since small rooms have a higher bulk than large ones but not a higher tail.
    """
    depth = np.clip(scores - np.quantile(scores, 1 - TAIL_SHARE), 0, 3)
    return depth @ (traits - traits.mean(axis=0)) / (depth.sum() + 2 * PRIOR_ROOMS)


def _honest_tail(excess: Floats) -> tuple[float, float]:
    """Split the tail into honest rooms and tampered ones by EM. Returns the honest ones' number and slope."""
    tampered_density = np.exp(-excess / CHEATING_SCALE) / CHEATING_SCALE / -np.expm1(-FITTED_RANGE / CHEATING_SCALE)
    honest_share, slope = 0.9, 1.0
    for _ in range(50):
        honest_density = honest_share * slope * np.exp(-slope * excess)
        is_honest = honest_density / (honest_density + (1 - honest_share) * tampered_density)
        honest_share = (is_honest.sum() + 2) / (len(excess) + 2)
        slope = (is_honest.sum() + PRIOR_ROOMS) / (is_honest @ excess + PRIOR_ROOMS / PRIOR_SLOPE)
    return float(is_honest.sum()), float(slope)


def count_pair_scores(scores: Floats) -> Ints:
    """How many fall between each of PAIR_SCORE_EDGES and the next; the ends take all beyond them."""
    bins = np.clip((scores - np.float32(PAIR_SCORE_EDGES[0])) * 10, 0, len(PAIR_SCORE_EDGES) - 1).astype(np.intp)
    return np.bincount(bins, minlength=len(PAIR_SCORE_EDGES))


def pair_p_values(scores: Floats, counts: Ints) -> Floats:
    """counts: of all the test's pairs. Far fewer than 1 pair in 100 copy, so down to there the share is the p-value."""
    above = np.cumsum(counts[::-1])[::-1] / counts.sum()
    before, start = (np.flatnonzero(above >= share)[-1] for share in PAIR_TAIL_SHARES)
    run = PAIR_SCORE_EDGES[start] - PAIR_SCORE_EDGES[before]
    slope = min(np.log(above[before] / above[start]) / run, 1) if run else 1
    excess = np.maximum(scores - PAIR_SCORE_EDGES[start], 0)
    return np.where(excess > 0, above[start] * np.exp(-slope * excess), np.interp(scores, PAIR_SCORE_EDGES, above))


def q_values(p_values: Floats, n_tested: int) -> Floats:
    """Benjamini-Hochberg q-values of the smallest p-values among `n_tested`. NaN stays NaN.

    Where all are honest, that rule flags somebody in 1 test in 20, however few were tested. So a small test's first
    flag has to meet the bar of a test of FEWEST_COMPARISONS.
    """
    from scipy.stats import false_discovery_control  # a third of a second to import, which only judging need pay

    q, known = np.full(len(p_values), np.nan), np.isfinite(p_values)
    if known.any():
        q[known] = false_discovery_control(np.minimum(p_values[known] * n_tested / known.sum(), 1))
        q[known] = np.maximum(q[known], min(float(p_values[known].min()) * FEWEST_COMPARISONS, 1))
    return q


def would_be_flagged(further: Floats, p_values: Floats, n_tested: int, rate: float) -> Bools:
    """Whether `q_values` would flag each further p-value, as the only one added to these."""
    ordered = np.append(np.sort(further), np.inf)
    first_missed = bisect(ordered[:-1], rate, key=lambda p: q_values(np.append(p, p_values), n_tested + 1)[0])
    return further < ordered[first_missed]
