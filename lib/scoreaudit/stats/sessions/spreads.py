"""How much a test's honest groups and days differ, from its own groups."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product, starmap

import numpy as np
from scipy.special import expit, logit

from scoreaudit.stats.arrays import Floats
from scoreaudit.stats.sessions.likelihoods import Curves, Seats
from scoreaudit.stats.sessions.score import ELSEWHERE, HERE, ODD_WAYS, score_seats
from scoreaudit.stats.sessions.shifts import Shifted, Spreads

START = Spreads(room=0.25, day=0.12, own_day=0.25)
ROOM_SDS, DAY_SDS, OWN_DAY_SDS = np.geomspace(0.1, 0.7, 10), np.geomspace(0.07, 0.4, 7), (0.17, 0.3, 0.5)
HELPED_SHARE, PRIOR_WEIGHT = 0.05, 2.0


def fit_spreads(seats: Seats, curves: Curves) -> Spreads:
    """By maximum likelihood, in which a group counts as far as it looks honest, drawn a little towards START."""
    is_honest = expit(-score_seats(seats, curves, START).score - logit(HELPED_SHARE))
    has_elsewhere = (~seats.is_here & (seats.points >= 0)).any()

    def best(trial: Spreads, candidates: Iterable[Spreads]) -> tuple[float, Spreads]:
        (shifts, gaps, logs), fits = _honest_surfaces(seats, curves, trial), {}
        chances = np.exp(logs - (peaks := logs.max(axis=(1, 2)))[:, None, None])
        for spreads in candidates:
            by_group = peaks + np.log(np.einsum("gij,gij->g", chances, np.exp(spreads.log_prior(shifts, gaps))))
            apart = np.log([spreads.room / START.room, spreads.day / START.day])
            fits[spreads] = float(is_honest @ by_group - PRIOR_WEIGHT * apart @ apart)
        return max(fits.values()), max(fits, key=fits.__getitem__)

    grid = product(ROOM_SDS.tolist(), DAY_SDS.tolist() if has_elsewhere else [START.day], [START.own_day])
    _, found = best(START, starmap(Spreads, grid))
    trials = [replace(found, own_day=sd) for sd in OWN_DAY_SDS if has_elsewhere]
    return max((best(trial, [trial]) for trial in trials), key=lambda fit: fit[0], default=(0, found))[1]


def _honest_surfaces(seats: Seats, curves: Curves, spreads: Spreads) -> list[Floats]:
    ways, parts = np.append(0, ODD_WAYS), []
    for shifted in (Shifted(part, curves, spreads) for part in seats.in_parts()):
        logs = shifted.log_likelihoods(HERE[ways], ELSEWHERE[ways], np.arange(1, len(ways)), shifted.shifts[:, :1] * 0)
        parts.append((shifted.shifts, shifted.gaps, logs[:, 0, 0]))
    return [np.concatenate(each) for each in zip(*parts, strict=True)]
