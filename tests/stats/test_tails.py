import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

from scoreaudit.stats.tails import (
    log_binomial_tail,
    log_normal_tail,
    log_poisson_between,
    log_poisson_binomial_tail,
    log_trinomial_tail,
)


def convolved_in_logs(chances, count):
    mass = np.zeros(1)
    with np.errstate(divide="ignore"):
        for chance in chances:
            mass = np.logaddexp(np.append(mass + np.log1p(-chance), -np.inf), np.append(-np.inf, mass + np.log(chance)))
    return logsumexp(mass[count:]) if count < len(mass) else -np.inf


@pytest.mark.parametrize(("trials", "power"), [(1, 1), (12, 1), (60, 1), (200, 12)])
def test_poisson_binomial_tail_is_exact_even_where_floats_underflow(trials, power):
    rng = np.random.default_rng(trials)
    chances = rng.random((70, trials)) ** power
    chances[::3, 0], chances[::4, -1] = 0, 1
    counts = np.linspace(0, trials + 1, 70).astype(int)
    expected = np.array([convolved_in_logs(*row) for row in zip(chances, counts, strict=True)])
    assert power == 1 or expected[np.isfinite(expected)].min() < -1500
    assert_allclose(log_poisson_binomial_tail(chances, counts), expected, rtol=1e-11, atol=1e-12)


def test_poisson_binomial_tail_of_nothing():
    assert log_poisson_binomial_tail(np.empty((0, 5)), np.empty(0, int)).shape == (0,)
    assert log_poisson_binomial_tail(np.empty((2, 0)), np.array([0, 1])).tolist() == [0, -np.inf]


def test_binomial_and_poisson_tails_agree_with_sums_of_scipy_terms():
    rng = np.random.default_rng(0)
    trials = rng.integers(1, 400, 300)
    counts, chances = rng.integers(0, trials + 1), rng.random(300) ** 4
    terms = np.arange(401)[:, None]
    inside = (terms >= counts) & (terms <= trials)
    binomial = logsumexp(np.where(inside, stats.binom.logpmf(terms, trials, chances), -np.inf), axis=0)
    poisson = logsumexp(np.where(inside, stats.poisson.logpmf(terms, chances * 500), -np.inf), axis=0)
    assert max(binomial.min(), poisson.min()) < -800
    assert_allclose(log_binomial_tail(counts, trials, chances), binomial, atol=1e-9)
    assert_allclose(log_poisson_between(counts, trials, chances * 500), poisson, atol=1e-9)


def test_normal_tail():
    z = np.append(np.linspace(-50, 90, 141), np.nan)
    assert_allclose(log_normal_tail(z), stats.norm.logsf(z), rtol=1e-12, atol=1e-15)


def test_tails_at_the_edges():
    counts, trials = np.array([0, 1, 3, 4, 1]), np.full(5, 3)
    assert_allclose(np.exp(log_binomial_tail(counts, trials, np.array([0, 0, 1, 0.5, np.nan]))), [1, 0, 1, 0, np.nan])
    means = np.array([0, 0, 1, 0.5, np.nan])
    assert_allclose(np.exp(log_poisson_between(counts, trials, means)), [1, 0, np.exp(-1) / 6, 0, np.nan])


def test_trinomial_tail_agrees_with_listing_every_outcome():
    chances = np.random.default_rng(1).dirichlet([1, 1, 1], 6)
    mass = np.zeros((7, 7))
    for outcome in itertools.product(range(3), repeat=6):
        mass[outcome.count(0), outcome.count(1)] += chances[range(6), outcome].prod()
    upper = mass[::-1, ::-1].cumsum(axis=0).cumsum(axis=1)[::-1, ::-1]
    first, second = np.array(np.nonzero(mass))
    expected = [mass[upper <= limit].sum() for limit in upper[first, second]]
    rows = (np.tile(chances[:, outcome], (len(first), 1)) for outcome in (0, 1))
    assert_allclose(np.exp(log_trinomial_tail(*rows, first.copy(), second.copy())), expected, rtol=1e-12)


def test_trinomial_tail_reaches_below_the_smallest_float():
    logs = log_trinomial_tail(np.full((1, 150), 0.5), np.full((1, 150), 1e-3), np.array([0]), np.array([150]))
    assert_allclose(logs, 150 * np.log(1e-3))
