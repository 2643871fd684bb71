import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from tests.stats.made_up_banks import adaptive_state, drawn, on_vendor_scale, true_chances, unaided

from scoreaudit.stats.irt.credit_fit import Bank, fit_credit
from scoreaudit.stats.irt.posterior import GRID


@pytest.fixture(scope="module")
def state():
    return adaptive_state(3, 3000, 200)


def curve_error(state, fit):
    """Root mean square, in the chance of no points, where the students met the items."""
    node = np.abs(state.ability[:, None] - GRID).argmin(axis=1)[:, None]
    true = true_chances(state.bank, state.items, np.broadcast_to(GRID[node], state.items.shape))[..., 0]
    return np.sqrt(np.mean((fit.curves.chances()[state.items, 0, node] - true) ** 2))


def test_partial_credit_agrees_with_a_direct_search_of_the_likelihood():
    rng, items = np.random.default_rng(0), np.tile(np.arange(5), (600, 1))
    steps = np.array([[0, np.nan, np.nan], [-1, 0.5, np.nan], [0.5, -0.5, np.nan], [-1, 0, 1], [0.2, 0.3, -0.4]])
    has_step = np.isfinite(steps)
    bank = Bank(has_step.sum(axis=1), np.zeros(5), np.array([1.2, 0.8, 1, 0.7, 0.9]), steps, np.zeros(5))
    points = drawn(rng, true_chances(bank, items, np.repeat(rng.normal(size=(600, 1)), 5, axis=1)))
    points[rng.random(points.shape) < 0.1] = -1
    nodes, weights = np.polynomial.hermite_e.hermegauss(61)

    def unlikelihood(vector):
        tried = bank._replace(a=vector[:5], steps=steps.copy())
        tried.steps[has_step] = vector[5:]
        chances = true_chances(tried, np.arange(5), np.repeat(nodes[:, None], 5, axis=1))[:, items, points]
        return -np.log(weights @ np.where(points >= 0, chances, 1).prod(axis=2) / weights.sum()).sum()

    best = optimize.minimize(unlikelihood, np.append(bank.a, steps[has_step]), method="L-BFGS-B", tol=1e-12)
    fit = fit_credit(items, points, unaided(bank), with_priors=False, tolerance=1e-7)
    assert fit.converged and fit.log_likelihood == pytest.approx(-best.fun, abs=0.005)
    assert_allclose(fit.curves.slope, best.x[:5], atol=2e-3)
    assert_allclose((-fit.curves.intercepts / fit.curves.slope[:, None])[has_step], best.x[5:], atol=3e-3)
    assert_allclose(fit.curves.chances().sum(axis=1), 1, atol=1e-6)
    assert not fit.curves.chances(items=np.array([0]))[0, 2:].any()


@pytest.mark.parametrize(("mean", "sd", "metric"), [(-2, 1.3, 1), (2, 0.6, 1), (2500, 90, 1.7)])
def test_the_vendors_scale_and_metric_are_linked_to_ours(state, mean, sd, metric):
    fit = fit_credit(state.items, state.points, on_vendor_scale(state.bank, mean, sd, metric), state.prior[:, None])
    assert fit.metric == pytest.approx(metric, rel=0.05)
    assert fit.is_tied.all() and curve_error(state, fit) < 0.02


def test_an_adaptive_test_is_fitted_without_parameters_or_with_useless_ones(state):
    fit = fit_credit(state.items, state.points, unaided(state.bank), state.prior[:, None])
    assert fit.converged and curve_error(state, fit) < 0.035
    assert fit.regression.coefficients == pytest.approx(0.8, abs=0.04)
    useless = state.bank._replace(steps=state.bank.steps + np.random.default_rng(0).normal(size=(200, 1)))
    refit = fit_credit(state.items, state.points, useless, state.prior[:, None])
    assert refit.is_given.all() and not refit.is_tied.any() and curve_error(state, refit) < 0.035


def test_items_that_a_handful_met_are_taken_to_suit_those_students():
    state = adaptive_state(4, 1000, 4000)
    fit = fit_credit(state.items, state.points, unaided(state.bank), state.prior[:, None])
    assert np.median(fit.students) < 10 and curve_error(state, fit) < 0.1


def test_drifted_and_miskeyed_items_are_flagged_and_refitted_and_ordinary_errors_are_not(state):
    rng, points = np.random.default_rng(1), state.points.copy()
    steps = state.bank.steps + rng.normal(0, 0.1, (200, 1))
    drifted = np.arange(60, 140, 10)
    steps[drifted] += 1.2
    miskeyed = 101 + np.argmax(state.bank.c[101:] > 0)
    points[state.items == miskeyed] = ((points == 0) & (rng.random(points.shape) < 1 / 3))[state.items == miskeyed]
    steps[5:60:5] = np.nan
    fit = fit_credit(state.items, points, on_vendor_scale(state.bank._replace(steps=steps), 2, 1))
    flagged = set(np.flatnonzero(fit.drift.flagged))
    assert flagged >= {*drifted, miskeyed} and len(flagged) <= 11
    assert np.mean(fit.drift.shift[drifted] / (1.2 * state.bank.a[drifted])) == pytest.approx(1, abs=0.15)
    assert fit.drift.observed[miskeyed] < fit.drift.expected[miskeyed] and fit.curves.slope[miskeyed] < 0.5
    assert_allclose(fit.curves.intercepts[drifted, 0], -(state.bank.a * state.bank.steps[:, 0])[drifted], atol=0.45)
    assert stats.kstest(fit.drift.p_value[fit.is_tied & (fit.students >= 10)], "uniform").statistic < 0.15
