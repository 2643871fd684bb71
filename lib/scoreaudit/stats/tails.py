"""Exact upper tails, as natural logarithms, so that a tiny p-value keeps its digits."""

import math

import numpy as np
from scipy.special import expit, log_ndtr, logit, ndtr

from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.stats.compiled import compiled

_LANES = 64  # rows convolved side by side, for vector instructions
_NEAR_UNDERFLOW = 1e-250
_FAR_Z = 30.0
_NEGLIGIBLE = 1e-17
_HEADROOM = 1e300  # starting a convolution here, and not at 1, doubles the exponents that it can reach
_ROUNDING = 1e-12


def log_normal_tail(z: Floats) -> Floats:
    """Log P(Z >= z), in half the time that log_ndtr takes for all of them."""
    logs, far = np.log(ndtr(-np.minimum(z, _FAR_Z))), z > _FAR_Z
    logs[far] = log_ndtr(-z[far])
    return logs


def log_poisson_binomial_tail(chances: Floats, counts: Ints) -> Floats:
    """Log P(at least `count` of a row's independent trials succeed). Pad short rows with chances of 0.

    chances: (rows, trials); counts: (rows,). Returns (rows,).
    """
    chances, counts = np.ascontiguousarray(chances, np.float64), np.maximum(counts, 0).astype(np.int64)
    tails = _discounted_tails(chances, counts, np.ones(len(counts)))
    with np.errstate(divide="ignore"):
        logs = np.log(np.minimum(tails, 1))
    tiny = np.flatnonzero(tails < _NEAR_UNDERFLOW)
    tiny = tiny[counts[tiny] <= np.count_nonzero(chances[tiny], axis=1)]
    if len(tiny):
        logs[tiny] = _tilted_log_tails(chances[tiny], counts[tiny])
    return np.where(counts > 0, logs, 0.0)


def _tilted_log_tails(chances: Floats, counts: Ints) -> Floats:
    """Multiply every trial's odds until the count is typical, take the tail there, and undo the change exactly."""
    logits, tilt, step = logit(chances), np.zeros(len(counts)), 512.0
    while step > 1e-3:
        tilt += step * (expit(logits + (tilt + step)[:, None]).sum(axis=1) < counts - 0.5)
        step /= 2
    tails = _discounted_tails(expit(logits + tilt[:, None]), counts, np.exp(-tilt))
    with np.errstate(divide="ignore"):
        normaliser = np.logaddexp(np.log1p(-chances), np.log(chances) + tilt[:, None]).sum(axis=1)
    return np.log(tails) + normaliser - counts * tilt


@compiled
def _discounted_tails(chances: Floats, counts: Ints, discounts: Floats) -> Floats:
    """The sum over k >= count of P(k successes) * discount^(k - count)."""
    n_rows, n_trials = chances.shape
    tails, mass, chance = np.zeros(n_rows), np.empty((n_trials + 2) * _LANES), np.zeros(_LANES)
    for start in range(0, n_rows, _LANES):
        width = min(_LANES, n_rows - start)
        mass[:] = 0
        mass[_LANES : 2 * _LANES] = 1  # k successes are in row k + 1, above a row of zeros
        for trial in range(n_trials):
            for lane in range(width):
                chance[lane] = chances[start + lane, trial]
            for successes in range(trial + 1, -1, -1):
                rows = mass[successes * _LANES :]
                for lane in range(_LANES):
                    rows[lane + _LANES] = rows[lane + _LANES] * (1 - chance[lane]) + rows[lane] * chance[lane]
        for lane in range(width):
            row, tail = start + lane, 0.0
            for successes in range(n_trials, counts[row] - 1, -1):
                tail = tail * discounts[row] + mass[(successes + 1) * _LANES + lane]
            tails[row] = tail
    return tails


@compiled
def log_trinomial_tail(first: Floats, second: Floats, first_counts: Ints, second_counts: Ints) -> Floats:
    """Log chance of a pair of counts whose joint upper tail is no larger than that of the pair seen (Maynes 2014).

    first, second: (rows, trials), the chances of two exclusive outcomes. Exact down to 1e-600, where it stops.
    """
    n_rows, n_trials = first.shape
    side = n_trials + 2  # cell (a, b) is at (a + 1) * side + b + 1, with zeros before it both ways
    logs, mass, spare, upper = np.empty(n_rows), np.empty(side * side), np.empty(side * side), np.empty(side * side)
    for row in range(n_rows):
        mass[:] = 0
        spare[:] = 0
        mass[side + 1] = _HEADROOM
        for trial in range(n_trials):
            one, two = first[row, trial], second[row, trial]
            _add_trial(spare[side : (trial + 2) * side + 2], mass[side:], mass, mass[side - 1 :], one, two)
            mass, spare = spare, mass

        upper[:] = 0
        for a in range(n_trials, -1, -1):
            along = 0.0
            for cell in range((a + 1) * side + n_trials - a + 1, (a + 1) * side, -1):
                along += mass[cell]
                upper[cell] = along + (upper[cell + side] if a < n_trials else 0.0)
        limit, total = upper[(first_counts[row] + 1) * side + second_counts[row] + 1] * (1 + _ROUNDING), 0.0
        for cell in range(side * side):
            total += mass[cell] if upper[cell] <= limit else 0.0
        logs[row] = min(math.log(max(total, 1 / _HEADROOM)) - math.log(_HEADROOM), 0.0)
    return logs


@compiled
def _add_trial(
    new: Floats, same: Floats, fewer_first: Floats, fewer_second: Floats, first: float, second: float
) -> None:
    neither = max(1 - first - second, 0.0)
    for cell in range(len(new)):
        new[cell] = same[cell] * neither + fewer_first[cell] * first + fewer_second[cell] * second


@compiled
def log_binomial_tail(counts: Ints, trials: Ints, chances: Floats) -> Floats:
    """Log P(Binomial(trials, chance) >= count), element by element; NaN for a chance that is NaN."""
    logs = np.empty(len(counts))
    for row, chance in enumerate(chances):
        count, n = counts[row], trials[row]
        if math.isnan(chance):
            logs[row] = np.nan
        elif count <= 0 or (chance >= 1 and count <= n):
            logs[row] = 0.0
        elif count > n or chance <= 0:
            logs[row] = -np.inf
        else:
            peak, odds = min(max(int((n + 1) * chance), count), n), chance / (1 - chance)
            log_ways = math.lgamma(n + 1) - math.lgamma(peak + 1) - math.lgamma(n - peak + 1)
            log_peak = log_ways + peak * math.log(odds) + n * math.log1p(-chance)
            logs[row] = min(log_peak + _log_sum_about(peak, count, n, n * odds, odds), 0.0)
    return logs


@compiled
def log_poisson_between(lows: Ints, highs: Ints, means: Floats) -> Floats:
    """Log P(low <= Poisson(mean) <= high), element by element; NaN for a mean that is NaN."""
    logs = np.empty(len(lows))
    for row, mean in enumerate(means):
        low, high = max(lows[row], 0), highs[row]
        if math.isnan(mean):
            logs[row] = np.nan
        elif low > high or mean <= 0:
            logs[row] = 0.0 if low == 0 <= high else -np.inf
        else:
            peak = max(int(min(mean, high)), low)
            log_peak = peak * math.log(mean) - mean - math.lgamma(peak + 1)
            logs[row] = min(log_peak + _log_sum_about(peak, low, high, mean, 0.0), 0.0)
    return logs


@compiled
def _log_sum_about(peak: int, low: int, high: int, rate: float, fall: float) -> float:
    """Log sum of terms low..high over the largest, where term(k + 1) / term(k) = (rate - fall * k) / (k + 1)."""
    total, term = 1.0, 1.0
    for k in range(peak, high):
        term *= (rate - fall * k) / (k + 1)
        total += term
        if term < _NEGLIGIBLE:
            break
    term = 1.0
    for k in range(peak - 1, low - 1, -1):
        term *= (k + 1) / (rate - fall * k)
        total += term
        if term < _NEGLIGIBLE:
            break
    return math.log(total)
