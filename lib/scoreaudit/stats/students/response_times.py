"""The lognormal model of response times (van der Linden 2006), and what strays from it.

seconds: (students, places), above 0, or NaN where unknown. items: (students, places), the item in each cell.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scoreaudit.stats.arrays import Bools, Floats, Ints, group_means

ROUNDS = 8
SMALLEST_SD = 0.1  # of log times; an item with one or two timed answers would otherwise outweigh all the others


@dataclass(frozen=True)
class TimeModel:
    """Log seconds are normal, with mean `log_seconds` less the student's speed. Each field is (items,)."""

    log_seconds: Floats
    precision: Floats  # 1 / variance
    mean_seconds: Floats
    rapid_below: Floats  # seconds


class Pace(NamedTuple):
    speed: Floats  # (students,); NaN without any time
    weight: Floats  # (students,): 1 / the variance of that estimate
    misfit: Floats  # (students,): chi-square, with one degree of freedom fewer than `n_items`
    n_items: Ints  # (students,)
    residuals: Floats  # (students, places): of log seconds; below 0 where faster than the student's own pace


def fit_times(
    seconds: Floats, items: Ints, n_items: int, rapid_share: float = 0.1, rapid_seconds: float | None = None
) -> TimeModel:
    """By alternating least squares, without the rapid answers (Wise & Ma 2012). Mean speed is 0."""

    def by_item(values: Floats) -> Floats:
        return group_means(values.ravel(), items.ravel(), n_items)

    mean_seconds = by_item(seconds)
    rapid_below = rapid_share * mean_seconds if rapid_seconds is None else np.full(n_items, rapid_seconds)
    considered = np.where(seconds < rapid_below[items], np.nan, seconds)
    logs = np.log(considered)
    model = TimeModel(by_item(logs), np.ones(n_items), mean_seconds, rapid_below)
    for _ in range(ROUNDS):
        paced = pace(considered, items, model)
        log_seconds = by_item(logs + (paced.speed - np.nanmean(paced.speed))[:, None])
        # A residual falls short of the error by what the estimate of speed has absorbed.
        variance = by_item(paced.residuals**2 + 1 / paced.weight[:, None])
        model = TimeModel(log_seconds, 1 / np.maximum(variance, SMALLEST_SD**2), mean_seconds, rapid_below)
    return model


def usual_seconds(seconds: Floats, items: Ints, n_items: int) -> Floats:
    """Each item's geometric mean, as if two more students took the test's usual time. NaN if nothing was timed."""
    known = (seconds > 0) & np.isfinite(seconds) & (items >= 0)
    logs, timed = np.log(seconds[known]), items[known]
    overall = logs.mean(dtype=float) if len(logs) else np.nan
    return np.exp((np.bincount(timed, logs, n_items) + 2 * overall) / (np.bincount(timed, minlength=n_items) + 2))


def pace(seconds: Floats, items: Ints, model: TimeModel) -> Pace:
    """Speed, and the fit statistic of Sinharay (2018)."""
    saved = model.log_seconds[items] - np.log(seconds)
    known = np.isfinite(saved)
    precision = np.where(known, model.precision[items], 0)
    weight = np.where(known.any(axis=1), precision.sum(axis=1), np.nan)
    speed = np.nansum(precision * saved, axis=1) / weight
    residuals = speed[:, None] - saved
    return Pace(speed, weight, np.nansum(precision * residuals**2, axis=1), known.sum(axis=1), residuals)


class SpeedGap(NamedTuple):
    """Each field is (students,); NaN for a student with no time in the part, or none outside it."""

    gap: Floats  # speed in the part less speed outside it
    root: Floats  # signed root of the likelihood ratio (Sinharay 2020)
    own_spread: Floats  # sd of the student's times about those two speeds, where the model's is 1


def speed_gap(seconds: Floats, items: Ints, model: TimeModel, part: Bools) -> SpeedGap:
    inside, outside = (pace(np.where(cells, seconds, np.nan), items, model) for cells in (part, ~part))
    gap, degrees = inside.speed - outside.speed, np.maximum(inside.n_items + outside.n_items - 2, 1)
    root = gap / np.sqrt(1 / inside.weight + 1 / outside.weight)
    return SpeedGap(gap, root, np.sqrt((inside.misfit + outside.misfit) / degrees))


def time_divergence(seconds: Floats, items: Ints, model: TimeModel) -> Floats:
    """Kullback-Leibler divergence of a student's split of time from the usual one (Man et al. 2018)."""
    usual = np.where(np.isnan(seconds), np.nan, model.mean_seconds[items])
    usual, own = (times / np.nansum(times, axis=1, keepdims=True) for times in (usual, seconds))
    return np.nansum(usual * np.log(usual / own), axis=1)
