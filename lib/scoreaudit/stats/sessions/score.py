"""The log likelihood ratio that part of a group was helped, against its students' other answers and other tests.

Help that was given only elsewhere is part of the null, and so is a group of which some are abler.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.sessions.lessons import taught_cells
from scoreaudit.stats.sessions.likelihoods import (
    GOOD_AT_OPEN_ITEMS,
    HONEST,
    NODES,
    ON_ANY_ITEM,
    ON_OPEN_ITEMS,
    RATES,
    Curves,
    Seats,
)
from scoreaudit.stats.sessions.shifts import ABLER, ODD_STUDENT, Shifted, Spreads

SECOND_LOOK_ABOVE, CONFINED_ABOVE = -0.5, 2.5
SHARES, SHARE_WEIGHTS = np.array([0.25, 0.55, 0.92]), np.array([0.25, 0.4, 0.35])


class Way(NamedTuple):
    """The state of a share of the group, here and elsewhere. A rival's weight stands beside the ordinary group's 1."""

    here: int
    elsewhere: int
    weight: float
    is_help: bool = True


WAYS = (
    Way(HONEST, HONEST, 1, False),
    *(Way(rate, HONEST, 0.23) for rate in ON_ANY_ITEM),
    *(Way(rate, rate, 0.05) for rate in ON_ANY_ITEM),
    *(Way(rate, HONEST, 0.08) for rate in ON_OPEN_ITEMS),
    # Likelier than help in both, or help elsewhere would count against this group.
    *(Way(HONEST, rate, 0.1, False) for rate in ON_ANY_ITEM),
    Way(GOOD_AT_OPEN_ITEMS, GOOD_AT_OPEN_ITEMS, 0.05, False),
    Way(ABLER, ABLER, 0.05, False),  # two sets in one room
    Way(ABLER, HONEST, 0.005, False),
)
HERE, ELSEWHERE, WEIGHTS, IS_HELP = (np.array(column) for column in zip(*WAYS, strict=True))
ODD_WAYS = np.flatnonzero(ON_ANY_ITEM[-1] == HERE)


class Scored(NamedTuple):
    score: Floats  # (groups,)
    on_open_items: Bools  # (groups,): whether the likeliest help was on those alone
    confined: Bools  # (groups,): whether any help is far likelier to have been given only here than elsewhere too
    achievement: Floats  # (groups,): mean ability
    odds: Floats  # (rows,): that the student was helped, if any in the group were
    points: Floats  # (rows,): those that the student gained, if so
    nodes: Ints  # (rows,): the student's ability, if honest


def score_seats(seats: Seats, curves: Curves, spreads: Spreads) -> Scored:
    parts = [_without_lessons(part, curves, spreads) for part in seats.in_parts()]
    return Scored(*map(np.concatenate, zip(*parts, strict=True))) if parts else Scored(*np.zeros((7, 0)))


def _without_lessons(seats: Seats, curves: Curves, spreads: Spreads) -> Scored:
    """The account is of all the answers. The score is the lower of theirs and that without a lesson's."""
    scored = _score(seats, curves, spreads)
    if len(groups := np.flatnonzero((scored.score > SECOND_LOOK_ABOVE) & (np.diff(seats.bounds) > 1))):
        rows, own = seats.take(groups)
        own = own._replace(points=np.where(taught_cells(own, curves, scored.nodes[rows]), np.int8(-1), own.points))
        scored.score[groups] = np.minimum(scored.score[groups], _score(own, curves, spreads).score)
    return scored


def _score(seats: Seats, curves: Curves, spreads: Spreads) -> Scored:
    shifted = Shifted(seats, curves, spreads)
    groups, group = np.arange(len(shifted.sizes)), shifted.group
    shares = np.tile(SHARES, (len(groups), 1))
    shares[:, 0] = np.clip(20 / shifted.sizes, 0.05, SHARES[0])  # one class of a large group
    logs = shifted.log_likelihoods(HERE, ELSEWHERE, ODD_WAYS, shares)
    logs += np.log(SHARE_WEIGHTS)[:, None, None] + spreads.log_prior(shifted.shifts, shifted.gaps)[:, None, None]
    peaks = logs.max(axis=(2, 3, 4), keepdims=True)
    totals = np.exp(np.maximum(logs - peaks, -60), dtype=np.float32).sum(axis=(2, 3, 4))
    by_way = np.log(totals * WEIGHTS) + peaks[:, :, 0, 0, 0]
    by_way[:, np.isin(HERE, (*ON_OPEN_ITEMS, GOOD_AT_OPEN_ITEMS)) & ~curves.is_open.any()] = -np.inf
    by_way[np.ix_(~shifted.has_elsewhere, (HERE == HONEST) & (ELSEWHERE != HONEST))] = -np.inf
    helped = np.where(IS_HELP, by_way, -np.inf)
    score, way = logsumexp(helped, axis=1) - logsumexp(by_way[:, ~IS_HELP], axis=1), helped.argmax(axis=1)

    share, *steps = np.unravel_index(logs[groups, way].reshape(len(groups), -1).argmax(axis=1), logs.shape[2:])
    if_helped = shifted.joint(HERE[way][group], ELSEWHERE[way][group], *steps)
    chance = if_helped.sum(axis=1)
    if_honest = shifted.joint(HONEST, HONEST, *steps)
    ratio = chance / (if_honest.sum(axis=1) + ODD_STUDENT * chance)
    odds = ratio * (shares / (1 - shares))[groups, share][group]
    node = np.rint(if_helped @ np.arange(NODES) / chance).astype(int)
    points = _gains(seats.items, np.where(seats.is_here, seats.points, -1), node, RATES[HERE[way]][group], *curves)
    only_here, everywhere = (logsumexp(helped[:, (ELSEWHERE == HONEST) == alone], axis=1) for alone in (True, False))
    return Scored(
        score,
        np.isin(HERE[way], ON_OPEN_ITEMS),
        only_here - everywhere > CONFINED_ABOVE,
        shifted.achievement,
        odds,
        points,
        if_honest.argmax(axis=1),
    )


@compiled
def _gains(
    items: Ints, points: Ints, nodes: Ints, rates: Floats, own: Floats, raised: Floats, most: Ints, is_open: Bools
) -> Floats:
    gains = np.zeros(len(items))
    for row in range(len(items)):
        for place in range(items.shape[1]):
            item, got, node = items[row, place], points[row, place], nodes[row]
            if got > 0:
                rate, gained = rates[row, int(is_open[item])], own[item, got - 1, node]
                for before in range(got if got == most[item] else 0):
                    gained += own[item, before, node] * (got - before)
                chance = (1 - rate) * own[item, got, node] + rate * raised[item, got, node]
                gains[row] += rate / 2 * gained / chance
    return gains
