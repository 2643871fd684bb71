"""How much a test's honest groups and days differ, from its own groups."""

from itertools import product

import numpy as np
from scipy.special import expit, logit, logsumexp

from scoreaudit.stats.sessions.likelihoods import Curves, Seats
from scoreaudit.stats.sessions.score import Spreads, score_seats

START = Spreads(room=0.25, day=0.12, own_day=0.25)
ROOM_SDS, DAY_SDS, OWN_DAY_SDS = np.geomspace(0.1, 0.6, 9), np.geomspace(0.06, 0.4, 9), (0.15, 0.25, 0.4, 0.6)
HELPED_SHARE, PRIOR_WEIGHT = 0.05, 2.0


def fit_spreads(seats: Seats, curves: Curves) -> Spreads:
    """By maximum likelihood, in which a group counts as far as it looks honest, drawn a little towards START."""
    scored = score_seats(seats, curves, START)
    is_honest = expit(-scored.score - logit(HELPED_SHARE))
    fits = {}
    for own_day in OWN_DAY_SDS if (~seats.is_here & (seats.points >= 0)).any() else (START.own_day,):
        trial = Spreads(START.room, START.day, own_day)
        surfaces = (scored if trial == START else score_seats(seats, curves, trial)).surfaces
        area = np.log(np.ptp(surfaces.shifts, axis=1) * np.ptp(surfaces.gaps, axis=1))
        for room, day in product(ROOM_SDS, DAY_SDS if len(fits) or own_day != START.own_day else (START.day,)):
            spreads = Spreads(float(room), float(day), own_day)
            by_group = logsumexp(surfaces.honest + surfaces.log_prior(spreads), axis=(1, 2)) + area
            apart = np.log([room / START.room, day / START.day, own_day / START.own_day])
            fits[spreads] = is_honest @ by_group - PRIOR_WEIGHT * apart @ apart
    return max(fits, key=fits.__getitem__)
