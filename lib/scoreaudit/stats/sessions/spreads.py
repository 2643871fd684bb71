"""How much a test's honest groups and days differ, from its own groups."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import expit, logit, logsumexp

from scoreaudit.stats.arrays import Floats
from scoreaudit.stats.sessions.likelihoods import Curves, Seats
from scoreaudit.stats.sessions.score import ELSEWHERE, HERE, ODD_WAYS, score_seats
from scoreaudit.stats.sessions.shifts import Shifted, Spreads

START = Spreads(room=0.25, day=0.12, own_day=0.25)
ROOM_SDS, DAY_SDS, OWN_DAY_SDS = np.geomspace(0.1, 0.7, 12), np.geomspace(0.06, 0.4, 9), (0.15, 0.25, 0.4, 0.6)
HELPED_SHARE, PRIOR_WEIGHT = 0.05, 2.0


def fit_spreads(seats: Seats, curves: Curves) -> Spreads:
    """By maximum likelihood, in which a group counts as far as it looks honest, drawn a little towards START."""
    is_honest = expit(-score_seats(seats, curves, START).score - logit(HELPED_SHARE))
    has_elsewhere = (~seats.is_here & (seats.points >= 0)).any()

    def best_near(trial: Spreads) -> tuple[float, Spreads]:
        shifts, gaps, logs = _honest_surfaces(seats, curves, trial)
        fits = {}
        for room, day in product(ROOM_SDS.tolist(), DAY_SDS.tolist() if has_elsewhere else [START.day]):
            spreads, apart = Spreads(room, day, trial.own_day), np.log([room / START.room, day / START.day])
            by_group = logsumexp(logs + spreads.log_prior(shifts, gaps), axis=(1, 2))
            fits[spreads] = float(is_honest @ by_group - PRIOR_WEIGHT * apart @ apart)
        return max(fits.values()), max(fits, key=fits.__getitem__)

    _, rough = best_near(START)
    trials = [replace(rough, own_day=sd) for sd in OWN_DAY_SDS] if has_elsewhere else [rough]
    return max(map(best_near, trials), key=lambda fit: fit[0])[1]


def _honest_surfaces(seats: Seats, curves: Curves, spreads: Spreads) -> list[Floats]:
    ways, parts = np.append(0, ODD_WAYS), []
    for shifted in (Shifted(part, curves, spreads) for part in seats.in_parts()):
        logs = shifted.log_likelihoods(HERE[ways], ELSEWHERE[ways], np.arange(1, len(ways)), shifted.shifts[:, :1] * 0)
        parts.append((shifted.shifts, shifted.gaps, logs[:, 0, 0]))
    return [np.concatenate(each) for each in zip(*parts, strict=True)]
