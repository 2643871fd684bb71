"""The log likelihood ratio that part of a group was helped, against its students' other answers and other tests.

Two shifts of the whole group are integrated out: of its ability here, and the gap from here to elsewhere. Both have
heavy tails, so a good class and a good day are part of the null. So is help that was given only elsewhere.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from scoreaudit.stats.arrays import Bools, Floats, Ints, group_means
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.sessions.likelihoods import (
    ABILITIES,
    HONEST,
    NODES,
    ON_ANY_ITEM,
    ON_OPEN_ITEMS,
    RATES,
    SPACING,
    Curves,
    Seats,
    likelihoods,
)
from scoreaudit.stats.tampering.room_shifts import TAIL_DEGREES

STEPS = 11  # of each shift
SHARES, SHARE_WEIGHTS = np.array([0.25, 0.55, 0.92]), np.array([0.25, 0.4, 0.35])
ABLER, ABLER_BY = len(RATES), 4  # a further state of a student, who is honest and abler by so many nodes
ODD_STUDENT = 0.004  # so many honest students look helped, as after copying; so no one student counts for much
RESOLVED_STUDENTS = 100  # a larger group counts as this many: it is several rooms, which share no one shift
ROWS_AT_ONCE = 5_000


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
    *(Way(HONEST, rate, 0.01, False) for rate in ON_ANY_ITEM),
    Way(ABLER, ABLER, 0.05, False),  # two sets in one room
    Way(ABLER, HONEST, 0.005, False),
)
HERE, ELSEWHERE, WEIGHTS, IS_HELP = (np.array(column) for column in zip(*WAYS, strict=True))
_ODD_WAYS = np.flatnonzero(HERE == ON_ANY_ITEM[-1])


@dataclass(frozen=True)
class Spreads:
    """In standard deviations of ability."""

    room: float  # of what a group's students share on the whole test
    day: float  # of what they share in one group alone
    own_day: float  # of the gap between one student's ability here and elsewhere


class Surfaces(NamedTuple):
    """Each group's log likelihood at each shift and gap, up to a constant."""

    shifts: Floats  # (groups, STEPS)
    gaps: Floats  # (groups, STEPS)
    honest: Floats  # (groups, STEPS, STEPS)

    def log_prior(self, spreads: Spreads) -> Floats:
        variance = spreads.room**2 + spreads.day**2
        fades = spreads.day**2 / variance  # the share of a shift that is not there elsewhere
        shifts, gaps = self.shifts[:, :, None], self.gaps[:, None]
        return _log_t(shifts, variance) + _log_t(gaps + fades * shifts, spreads.day**2 * (2 - fades))


class Scored(NamedTuple):
    score: Floats  # (groups,)
    way: Ints  # (groups,): the likeliest help, in WAYS
    achievement: Floats  # (groups,): mean ability as other tests and other answers tell it or, with neither, these
    surfaces: Surfaces
    odds: Floats  # (rows,): that the student was helped, if any in the group were
    points: Floats  # (rows,): those that the student gained, if so


def score_seats(seats: Seats, curves: Curves, spreads: Spreads) -> Scored:
    part = seats.bounds[1:] // ROWS_AT_ONCE
    parts = [
        _score(seats.take(np.flatnonzero(part == each))[1], curves, spreads) for each in np.unique(part).tolist() or [0]
    ]
    return _joined(parts)


def _joined(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], tuple):
        return type(parts[0])(*map(_joined, zip(*parts, strict=True)))
    return np.concatenate(parts)


def _score(seats: Seats, curves: Curves, spreads: Spreads) -> Scored:
    here, elsewhere = (_with_abler(likelihoods(seats, cells, curves)) for cells in (seats.is_here, ~seats.is_here))
    elsewhere = (elsewhere.reshape(-1, NODES) @ _blur(spreads.own_day)).reshape(elsewhere.shape)
    sizes, shared = np.diff(seats.bounds), spreads.room**2 + spreads.day**2
    sd = np.sqrt(np.maximum(seats.prior_sd**2 - shared, 0.4 * seats.prior_sd**2))
    shift, width = _usual_shift(seats, here[:, HONEST], sd, shared)
    other_shift, _ = _usual_shift(seats, elsewhere[:, HONEST], sd, shared)
    has_elsewhere = np.add.reduceat(((seats.points >= 0) & ~seats.is_here).any(axis=1), seats.bounds[:-1]) > 0
    gap_width = np.minimum(1.5 * width, 1.5 * spreads.day)
    surfaces = Surfaces(_steps(shift, width), _steps((other_shift - shift) * has_elsewhere, gap_width), np.zeros(0))
    shares = np.tile(SHARES, (len(sizes), 1))
    shares[:, 0] = np.clip(20 / sizes, 0.05, SHARES[0])  # one class of a large group
    by_way, honest, best, odds = _over_shifts(
        here, elsewhere, seats.prior_mean, sd, seats.bounds, surfaces.shifts, surfaces.gaps,
        surfaces.log_prior(spreads), shares, np.minimum(RESOLVED_STUDENTS / sizes, 1), HERE, ELSEWHERE, _ODD_WAYS,
    )  # fmt: skip
    by_way += np.log(WEIGHTS)
    by_way[:, np.isin(HERE, ON_OPEN_ITEMS)] -= 0 if curves.is_open.any() else np.inf
    by_way[np.ix_(~has_elsewhere, ~IS_HELP & (HERE == HONEST) & (ELSEWHERE != HONEST))] = -np.inf
    helped, group = np.where(IS_HELP, by_way, -np.inf), np.repeat(np.arange(len(sizes)), sizes)
    score, way = logsumexp(helped, axis=1) - logsumexp(by_way[:, ~IS_HELP], axis=1), helped.argmax(axis=1)
    touched = np.einsum("sw,sw->s", softmax(helped, axis=1)[group], odds / (1 + odds))

    # Each helped student's ability under the likeliest way says what the help was worth.
    rows, own_way = np.arange(len(group)), way[group]
    at_shift, at_gap = np.divmod(best[group, own_way], STEPS)
    centre, gap = seats.prior_mean + surfaces.shifts[group, at_shift], surfaces.gaps[group, at_gap]
    there = np.clip(np.arange(NODES) + np.rint(gap / SPACING).astype(int)[:, None], 0, NODES - 1)
    weights = (
        _normal(centre, sd) * here[rows, HERE[own_way]] * elsewhere[rows[:, None], ELSEWHERE[own_way, None], there]
    )
    node = np.rint(weights @ np.arange(NODES) / weights.sum(axis=1)).astype(int)
    points = _gains(seats.items, np.where(seats.is_here, seats.points, -1), node, RATES[HERE[own_way]], *curves)
    expected = group_means(seats.prior_mean, group, len(sizes))
    achievement = expected + np.where(has_elsewhere, other_shift, shift * (expected == 0))
    odds = touched / np.maximum(1 - touched, 1e-9)
    return Scored(score, way, achievement, surfaces._replace(honest=honest), odds, points)


def _log_t(values: Floats, variance: float) -> Floats:
    return -(TAIL_DEGREES + 1) / 2 * np.log1p(values**2 / (variance * (TAIL_DEGREES - 2))) - np.log(variance) / 2


def _normal(mean: Floats, sd: Floats) -> Floats:
    """At each node, but for a constant. Returns (rows, NODES)."""
    return np.exp(-np.minimum(((ABILITIES - mean[:, None]) / sd[:, None]) ** 2 / 2, 60))


def _blur(sd: float) -> Floats:
    """A tenth of students differ far more from day to day. Returns (NODES, NODES)."""
    usual, wide = (_normal(ABILITIES, np.full(NODES, each)) for each in (sd, 2.5 * sd))
    return (0.9 * usual / usual.sum(axis=0) + 0.1 * wide / wide.sum(axis=0)).astype(np.float32)


def _with_abler(states: Floats) -> Floats:
    return np.hstack([states, states[:, [HONEST]].take(np.arange(NODES) + ABLER_BY, axis=2, mode="clip")])


def _usual_shift(seats: Seats, likelihood: Floats, sd: Floats, variance: float) -> tuple[Floats, Floats]:
    """Roughly, each honest group's shift and its standard error."""
    weights = _normal(seats.prior_mean, sd) * likelihood
    mean, square = (weights @ ABILITIES**power / weights.sum(axis=1) for power in (1, 2))
    terms = [mean - seats.prior_mean, np.clip(1 - (square - mean**2) / sd**2, 0.05, 1)] / sd**2
    tempered = np.minimum(RESOLVED_STUDENTS / np.diff(seats.bounds), 1)
    score, information = np.add.reduceat(terms, seats.bounds[:-1], axis=1) * tempered
    return score / (information + 1 / variance), (information + 1 / variance) ** -0.5


def _steps(usual: Floats, width: Floats) -> Floats:
    """From 0, about where help would leave it, to the honest estimate, and well beyond both."""
    return np.linspace(np.minimum(usual, 0) - 3 * width - 0.05, np.maximum(usual, 0) + 3 * width + 0.05, STEPS, axis=1)


@compiled
def _over_shifts(
    here: Floats, elsewhere: Floats, mean: Floats, sd: Floats, bounds: Ints, shifts: Floats, gaps: Floats,
    log_prior: Floats, shares: Floats, tempered: Floats, here_states: Ints, other_states: Ints, odd_ways: Ints,
) -> tuple[Floats, Floats, Ints, Floats]:  # fmt: skip
    """Returns each way's log likelihood (groups, ways); the honest surface; each way's likeliest shift and gap, as one
    number (groups, ways); and there, the odds that each student is of the share (rows, ways).
    """
    n_groups, n_ways, size = len(bounds) - 1, len(here_states), STEPS * STEPS
    by_way, best = np.zeros((n_groups, n_ways)), np.zeros((n_groups, n_ways), np.int64)
    honest, odds = np.zeros((n_groups, size)), np.zeros((len(mean), n_ways))
    joint, prior = np.zeros((n_ways * STEPS, NODES), np.float32), np.zeros((STEPS, NODES), np.float32)
    moved = np.zeros((elsewhere.shape[1], STEPS, NODES), np.float32)
    for group in range(n_groups):
        first, n_rows = bounds[group], bounds[group + 1] - bounds[group]
        ratios = np.zeros((n_rows, n_ways, size), np.float32)
        for row in range(first, first + n_rows):
            _at_gaps(elsewhere[row], gaps[group], moved)
            for way in range(n_ways):
                for gap in range(STEPS):
                    own, other, out = (
                        here[row, here_states[way]],
                        moved[other_states[way], gap],
                        joint[way * STEPS + gap],
                    )
                    for node in range(NODES):
                        out[node] = own[node] * other[node]
            for step in range(STEPS):
                _fill_normal(mean[row] + shifts[group, step], sd[row], prior[step])
            _as_ratios(np.dot(joint, prior.T).reshape(n_ways, size), odd_ways, ratios[row - first], honest[group])
        honest[group] *= tempered[group]
        log_weights = honest[group] + log_prior[group].T.ravel()
        for way in range(n_ways):
            logs = _over_shares(ratios, way, shares[group]) * tempered[group] + log_weights
            by_share = np.exp(logs - logs.max()) * SHARE_WEIGHTS.reshape(-1, 1)
            by_way[group, way] = logs.max() + np.log(by_share.sum())
            share, at = divmod(int(by_share.argmax()), size)
            best[group, way] = at % STEPS * STEPS + at // STEPS
            odds[first : first + n_rows, way] = ratios[:, way, at] * shares[group, share] / (1 - shares[group, share])
    return by_way, honest.reshape(n_groups, STEPS, STEPS).transpose(0, 2, 1), best, odds


@compiled
def _at_gaps(states: Floats, gaps: Floats, moved: Floats) -> None:
    for gap in range(STEPS):
        whole = int(np.floor(gaps[gap] / SPACING))
        part = np.float32(gaps[gap] / SPACING - whole)
        for node in range(NODES):
            below, above = min(max(node + whole, 0), NODES - 1), min(max(node + whole + 1, 0), NODES - 1)
            for state in range(len(states)):
                moved[state, gap, node] = states[state, below] + part * (states[state, above] - states[state, below])


@compiled
def _fill_normal(mean: float, sd: float, out: Floats) -> None:
    """Each value follows from the last by two products, which is far quicker than an exponential."""
    start, step = (ABILITIES[0] - mean) / max(sd, 0.3), SPACING / max(sd, 0.3)
    value, factor, bend = np.exp(-(start**2) / 2), np.exp(-step * (start + step / 2)), np.exp(-(step**2))
    for node in range(NODES):
        out[node] = max(value, 1e-8)
        value, factor = value * factor, factor * bend


@compiled
def _as_ratios(chances: Floats, odd_ways: Ints, ratios: Floats, log_honest: Floats) -> None:
    """chances: (ways, shifts and gaps), of one student."""
    for at in range(chances.shape[1]):
        for way in odd_ways:
            chances[0, at] += ODD_STUDENT * chances[way, at]
        log_honest[at] += np.log(chances[0, at])
    for way in range(len(chances)):
        for at in range(chances.shape[1]):
            ratios[way, at] = min(chances[way, at] / chances[0, at], 1e4)


@compiled
def _over_shares(ratios: Floats, way: int, shares: Floats) -> Floats:
    """The group's log ratio. Returns (shares, shifts and gaps)."""
    logs, products = np.zeros((len(shares), ratios.shape[2])), np.ones(ratios.shape[2])
    for index, share in enumerate(shares):
        for row in range(len(ratios)):
            for at in range(len(products)):
                products[at] *= 1 - share + share * ratios[row, way, at]
            if row % 64 == 63 or row == len(ratios) - 1:
                for at in range(len(products)):
                    logs[index, at], products[at] = logs[index, at] + np.log(products[at]), 1
    return logs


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
