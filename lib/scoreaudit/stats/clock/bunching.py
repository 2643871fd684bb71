"""Several students' changes for the better in one short window, against where in a stretch such changes fall."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.clock.sittings import MINUTE, Sittings
from scoreaudit.stats.groups.ordinary_spread import FEWEST_GROUPS

WINDOW = 4  # minutes
FEWEST_UNCHANGED, FEWEST_CHANGES, FEWEST_STUDENTS = 5, 50, 3
LEVELS = np.linspace(0, 1, 41)
LEAST_CHANCE = 0.02  # of any window
TOUCHED_SHARES = (0.25, 0.5, 0.9)
IN_WINDOW = 0.7  # the share of a helped student's changes
OWN_BURST = 0.3  # the chance that an honest student makes the changes in one go, too
ONE_WAY_P = 0.05


@dataclass(frozen=True)
class UsualChanges:
    progress: Floats  # quantiles of when gains are made: 0 at the first answer, 1 at the last that was not changed
    gaining_share: float  # of changes


class Bunches(NamedTuple):
    score: Floats  # by sitting: a log likelihood ratio; NaN where too few students gained
    is_one_way: Bools  # by sitting: the window's changes gain more often than a call to check the work would explain
    stamps: Bools  # the gains in each sitting's likeliest window


def _gains(sittings: Sittings) -> tuple[Bools, Floats]:
    """The stamps that count, and how long each stretch took before any review."""
    stamps, first = sittings.stamps, sittings.first
    length = np.maximum.reduceat(np.where(stamps.changed, -np.inf, stamps.time), first) - sittings.start
    is_work = np.bincount(sittings.stretch, ~stamps.changed, len(first)) >= FEWEST_UNCHANGED
    return stamps.changed & (stamps.gain > 0) & is_work[sittings.stretch], np.maximum(length, MINUTE)


def fit_changes(sittings: Sittings) -> UsualChanges:
    gains, length = _gains(sittings)
    if gains.sum() < FEWEST_CHANGES:
        return UsualChanges(np.zeros(0), 1.0)
    stamps, stretch = sittings.stamps, sittings.stretch[gains]
    progress = (stamps.time[gains] - sittings.start[stretch]) / length[stretch]
    # A student counts once, so that the many changes of a few cannot set what is usual.
    order = np.lexsort((weights := 1 / np.bincount(stretch)[stretch], progress))
    quantiles = np.interp(LEVELS * weights[order].sum(), weights[order].cumsum(), progress[order])
    return UsualChanges(quantiles, float((stamps.gain[stamps.changed] > 0).mean()))


def find_bunches(sittings: Sittings, usual: UsualChanges) -> Bunches:
    stamps, n_sittings = sittings.stamps, len(sittings.ended)
    gains, length = _gains(sittings)
    if not gains.any() or not len(usual.progress):
        return Bunches(np.full(n_sittings, np.nan), np.zeros(n_sittings, bool), np.zeros(len(stamps), bool))
    stretch, minute, ratio = _window_ratios(sittings, gains, length, usual)
    earliest, width = minute.min(), np.ptp(minute) + 1
    windows, window = np.unique(sittings.sitting[stretch] * width + minute - earliest, return_inverse=True)
    by_share = [np.bincount(window, np.log1p(share * (ratio - 1))) for share in TOUCHED_SHARES]
    log_ratio, owner = np.logaddexp.reduce(by_share) - np.log(len(by_share)), windows // width

    present, firsts, n_windows = np.unique(owner, return_index=True, return_counts=True)
    score, opening = np.full((2, n_sittings), np.nan)
    score[present] = np.logaddexp.reduceat(log_ratio, firsts) - np.log(n_windows)
    opening[present] = windows[np.lexsort((-log_ratio, owner))[firsts]] % width + earliest

    sitting = sittings.sitting[sittings.stretch]
    into = stamps.time // MINUTE - opening[sitting]
    changes = stamps.changed & (into >= 0) & (into < WINDOW)

    def count(rows: Bools) -> Ints:
        return np.bincount(sitting[rows], minlength=n_sittings)

    def students(rows: Bools) -> Ints:
        return np.bincount(sittings.sitting[sittings.share(rows) > 0], minlength=n_sittings)

    is_one_way = bdtrc(count(changes & gains) - 1, count(changes), usual.gaining_share) < ONE_WAY_P
    is_one_way &= students(changes & gains) >= FEWEST_STUDENTS
    return Bunches(np.where(students(gains) >= FEWEST_STUDENTS, score, np.nan), is_one_way, changes & gains)


def _window_ratios(sittings: Sittings, gains: Bools, length: Floats, usual: UsualChanges) -> tuple[Ints, Ints, Floats]:
    """For each stretch with a gain and each window about it: the stretch, the opening minute, and the ratio."""
    own, of_gain, n_gains = np.unique(sittings.stretch[gains], return_inverse=True, return_counts=True)
    start, length = sittings.start[own], length[own]
    until = np.maximum(sittings.end[own], np.minimum(sittings.ended[sittings.sitting[own]], start + 3 * length))
    earliest = (start // MINUTE).astype(int) - WINDOW + 1
    n_windows = (until // MINUTE).astype(int) - earliest + 1
    row, firsts = np.repeat(np.arange(len(own)), n_windows), n_windows.cumsum() - n_windows
    minute = earliest[row] + np.arange(len(row)) - firsts[row]

    last_window = (firsts - earliest)[of_gain] + (sittings.stamps.time[gains] // MINUTE).astype(int)
    inside = np.bincount((last_window[:, None] - np.arange(WINDOW)).ravel(), minlength=len(row))
    opens, closes = (
        np.interp(((minute + offset) * MINUTE - start[row]) / length[row], usual.progress, LEVELS)
        for offset in (0, WINDOW)
    )
    chance = np.clip(closes - opens, LEAST_CHANCE, IN_WINDOW)
    scattered = inside * np.log(chance / IN_WINDOW) + (n_gains[row] - inside) * np.log((1 - chance) / (1 - IN_WINDOW))
    burst = OWN_BURST * chance
    return own[row], minute, np.exp(-np.logaddexp(np.log1p(-burst) + scattered, np.log(burst)))


def bunching_p(scores: Floats) -> Floats:
    """The ratio's own bound or, if it is larger, an exponential tail through the test's upper quantiles."""
    known = scores[np.isfinite(scores)]
    if len(known) < FEWEST_GROUPS:
        return np.full(len(scores), np.nan)
    middle, high = np.quantile(known, [0.5, 0.8], method="lower")
    scale = max(1, (high - middle) / np.log(0.5 / 0.2))
    return np.exp(np.minimum(np.maximum(-scores, np.log(0.2) - (scores - high) / scale), 0))
