"""The score for help in a session, against brute force and on groups drawn from its own null."""

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm, t

from scoreaudit.stats.irt.credit import CreditModel
from scoreaudit.stats.sessions import likelihoods as L
from scoreaudit.stats.sessions import score as S
from scoreaudit.stats.sessions.planting import coached
from scoreaudit.stats.sessions.shifts import Spreads, blur, with_abler
from scoreaudit.stats.sessions.spreads import fit_spreads

SPREADS = Spreads(room=0.3, day=0.15, own_day=0.25)
RNG = np.random.default_rng(3)
MOST = RNG.choice([1, 1, 1, 2, 3], 200)
MODEL = CreditModel(MOST, RNG.uniform(0.7, 1.6, 200), RNG.normal(0, 0.8, (200, 3)), 0.15 * (MOST == 1))
CURVES = L.Curves.of(MODEL.chances(L.ABILITIES), MOST, MOST > 1)


def honest_seats(n_groups, size, seed, spreads=SPREADS):
    rng, n = np.random.default_rng(seed), n_groups * size

    def shared(sd):
        return np.repeat(sd * np.sqrt(3 / 5) * rng.standard_t(5, n_groups), size)

    mean, items = rng.normal(0, 0.7, n), rng.random((n, 200)).argsort(axis=1)[:, :30].astype(np.int32)
    ability = mean + rng.normal(0, 0.5, n) + shared(spreads.room)
    days = [ability + shared(spreads.day), ability + shared(spreads.day) + rng.normal(0, spreads.own_day, n)]
    is_here, grid = np.tile(np.arange(30) < 15, (n, 1)), np.linspace(-6, 6, 601)
    nodes = np.searchsorted(grid, np.where(is_here, days[0][:, None], days[1][:, None])).clip(0, 600)
    points = (MODEL.chances(grid)[items, :, nodes].cumsum(axis=2) < rng.random((n, 30, 1))).sum(axis=2)
    sd = np.full(n, np.sqrt(0.25 + spreads.room**2 + spreads.day**2))
    return L.Seats(items, np.minimum(points, MOST[items]).astype(np.int8), is_here, mean, sd, np.arange(0, n + 1, size))


def test_curves_are_distributions_and_help_never_lowers_a_score():
    assert np.allclose([CURVES.own.sum(axis=1), CURVES.raised.sum(axis=1)], 1, atol=1e-5)
    assert (CURVES.raised.cumsum(axis=1) <= CURVES.own.cumsum(axis=1) + 1e-5).all()


def brute_likelihood(seats, cells, rates):
    """Every place at which a student may give up is tried in turn. Returns (students, nodes)."""
    out = []
    for items, points, own in zip(seats.items, seats.points, cells, strict=True):
        chances, raised = (table[items[own], points[own]].astype(float) for table in CURVES[:2])
        trying, stopped = 1, 0
        for place in range(own.sum()):
            stops = L.STOPS_AT_AN_ITEM * trying if place else L.STOPS_AT_START
            stopped, trying = stopped + stops * chances[:place].prod(axis=0) * chances[place:, 0].prod(), trying - stops
        rate = rates[1 * CURVES.is_open[items[own]], None]
        out.append(stopped + trying * ((1 - rate) * chances + rate * raised).prod(axis=0))
    return np.array(out)


@pytest.mark.parametrize("is_helped", [False, True])
def test_the_score_is_the_integral_over_both_shifts(is_helped):
    seats = honest_seats(1, 20, seed=5)
    seats = coached(seats, MOST, np.random.default_rng(4)) if is_helped else seats
    here, elsewhere = (
        with_abler(np.stack([brute_likelihood(seats, cells, rates) for rates in L.RATES], axis=1))
        for cells in (seats.is_here, ~seats.is_here)
    )
    elsewhere, steps = elsewhere @ blur(SPREADS.own_day), np.linspace(-1.6, 1.6, 65)
    moved = np.array(
        [[[np.interp(L.ABILITIES + gap, L.ABILITIES, each) for gap in steps] for each in own] for own in elsewhere]
    )
    prior = norm.pdf(L.ABILITIES, (seats.prior_mean[:, None] + steps)[:, :, None], 0.5)
    chances = np.einsum("stn,swn,swgn->wstg", prior, here[:, S.HERE], moved[:, S.ELSEWHERE], optimize=True)
    chances[0] += S.ODD_STUDENT * chances[S.HERE == 3].sum(axis=0)
    variance, scale = 0.3**2 + 0.15**2, np.sqrt(3 / 5)
    fades = 0.15**2 / variance
    log_prior = t.logpdf(steps[:, None], 5, 0, scale * variance**0.5)
    log_prior = log_prior + t.logpdf(steps, 5, -fades * steps[:, None], scale * 0.15 * (2 - fades) ** 0.5)
    by_share = [np.log((1 - share) * chances[0] + share * chances).sum(axis=1) + log_prior for share in S.SHARES]
    by_way = logsumexp(by_share, b=S.SHARE_WEIGHTS[:, None, None, None], axis=(0, 2, 3)) + np.log(S.WEIGHTS)
    expected = logsumexp(by_way[S.IS_HELP]) - logsumexp(by_way[~S.IS_HELP])
    assert S._score(seats, CURVES, SPREADS).score[0] == pytest.approx(expected, abs=0.15)
    assert (expected > 2) == is_helped


@pytest.mark.parametrize("size", [1, 25, 400])
def test_honest_groups_of_any_size_keep_the_bound_of_a_likelihood_ratio(size):
    scores = S.score_seats(honest_seats(4_000 // size, size, seed=size), CURVES, SPREADS).score
    assert np.median(scores) < 0
    assert (scores > 3).mean() < np.exp(-3)


def test_help_is_found_where_it_was_given_and_not_in_the_other_session():
    honest = honest_seats(150, 25, seed=6)
    seats = coached(honest, MOST, np.random.default_rng(7))
    here, there = (S.score_seats(each, CURVES, SPREADS) for each in (seats, seats._replace(is_here=~seats.is_here)))
    assert (here.score > 3).mean() > 0.45
    assert (there.score > 3).mean() < 0.01
    found = np.add.reduceat(here.odds / (1 + here.odds) * here.points, seats.bounds[:-1])
    truth = np.add.reduceat((seats.points - honest.points).sum(axis=1), seats.bounds[:-1])
    assert np.median((found / truth)[here.score > 3]) == pytest.approx(1, abs=0.2)


def test_a_lesson_on_three_items_is_no_help():
    seats = honest_seats(40, 30, seed=10)
    hard = np.argsort(np.where(MOST == 1, MODEL.intercepts[:, 0], np.inf))[:3]
    items = np.where(np.arange(30) < 3, np.resize(hard, 30), seats.items).astype(np.int32)
    seats = seats._replace(items=items, points=np.where(np.arange(30) < 3, 1, seats.points).astype(np.int8))
    assert np.median(S._score(seats, CURVES, SPREADS).score) > 3
    assert (S.score_seats(seats, CURVES, SPREADS).score > 3).mean() <= 0.05


@pytest.mark.parametrize("truth", [Spreads(0.2, 0.08, 0.15), Spreads(0.4, 0.25, 0.4)])
def test_the_spreads_are_recovered_among_some_helped_groups(truth):
    honest = honest_seats(300, 25, seed=8, spreads=truth)
    helped = coached(honest, MOST, np.random.default_rng(9)).points
    seats = honest._replace(points=np.where(np.arange(len(helped))[:, None] < 12 * 25, helped, honest.points))
    fitted = fit_spreads(seats, CURVES)
    assert (fitted.room, fitted.day) == pytest.approx((truth.room, truth.day), abs=0.06)
    assert fitted.own_day == pytest.approx(truth.own_day, abs=0.16)
