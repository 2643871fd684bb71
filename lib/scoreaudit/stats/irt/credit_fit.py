"""Fit a `CreditModel` by marginal maximum likelihood, in time and memory that follow the answers given.

An item with the vendor's parameters is *tied*: it moves only with the link from the vendor's scale to ours.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.irt import WEAK_PRIORS, guessing_logits
from scoreaudit.stats.irt.credit import FIRST_STEP, GUESSING, SLOPE, CreditModel
from scoreaudit.stats.irt.drift import Drift, measure_drift
from scoreaudit.stats.irt.population import Population, Regression
from scoreaudit.stats.irt.posterior import GRID
from scoreaudit.stats.irt.search import DAMPING, Evaluation, maximise

_ROUGH_ROUNDS, _ROUGHLY = 2, 1.0  # before the last round; and the gain in log likelihood at which they stop
_PARAMETERS_PER_TOLERANCE = 1000  # a gain that is spread over a large bank moves no item
_FIRST_SLOPE_SD = 0.5  # an adaptive test says little of slopes, so they start close together
_LEAST_SLOPE_SD, _LEAST_STEP_SD = 0.3, 0.5
_PLENTY_OF_STUDENTS = 2000  # for an item; with as many, its prior does not matter
_FEWEST_ALIKE = 30  # items of one type, to learn a prior from
_PLAIN_LINK = np.array([1.0, 0.0, 1.0])  # the stretch and shift of ability, and the factor on the vendor's logits
_METRIC = 2
_SAME_METRIC, _POSSIBLE_METRIC = (0.85, 1.15), (0.4, 2.5)
_LARGEST_ORDINARY_SHIFT = 0.5  # logits; beyond it the vendor's curves are worse than fitted ones


class Bank(NamedTuple):
    """What is known of the items beforehand. Each field is (items,), but for `steps`."""

    max_points: Ints
    blind_guess: Floats  # the chance of one; 0 for an item that is not a choice of one option
    a: Floats  # the vendor's; NaN where it gives none
    steps: Floats  # (items, most points): the vendor's difficulties
    c: Floats


@dataclass(frozen=True)
class CreditFit:
    curves: CreditModel
    regression: Regression
    students: Ints  # (items,): who answered each
    is_given: Bools  # (items,): the vendor gave its parameters
    is_tied: Bools  # (items,): and they are used
    metric: float  # the factor on the vendor's logits that fits: 1, or 1.7 for the normal metric
    drift: Drift
    log_likelihood: float
    iterations: int
    converged: bool


def fit_credit(
    items: Ints,
    points: Ints,
    bank: Bank,
    predictors: Floats | None = None,
    variance_groups: Ints | None = None,
    *,
    with_priors: bool = True,
    tolerance: float = 0.05,
) -> CreditFit:
    """items, points: (students, places), as in `Met`. The other arguments are as for `fit_binary`."""
    fit = _Fit(items, points, bank, Population(len(items), predictors, variance_groups), with_priors)
    is_given = fit.is_tied
    drift = _no_drift(len(is_given))
    learns_priors = with_priors and fit.students.min() < _PLENTY_OF_STUDENTS
    for _ in range(_ROUGH_ROUNDS if learns_priors or is_given.any() else 0):
        fit.climb(_ROUGHLY)
        fit.centre_on_takers()
        if learns_priors:
            fit.learn_priors(~is_given)
        if fit.is_tied.any():
            drift = measure_drift(fit.curves(fit.linked(fit.parameters, fit.link, is_given)), is_given, *fit.takers)
            is_possible = fit.link[0] > 0 and _POSSIBLE_METRIC[0] < fit.link[_METRIC] < _POSSIBLE_METRIC[1]
            if not is_possible or drift.ordinary_shift > _LARGEST_ORDINARY_SHIFT:
                unaided = bank._replace(a=np.full(len(is_given), np.nan))
                refit = fit_credit(
                    items, points, unaided, predictors, variance_groups, with_priors=with_priors, tolerance=tolerance
                )
                return replace(refit, is_given=is_given)
            fit.is_tied = is_given & ~drift.flagged
    if _SAME_METRIC[0] < fit.link[_METRIC] < _SAME_METRIC[1]:
        fit.link[_METRIC], fit.is_metric_free = 1.0, False
    log_likelihood, converged = fit.climb(tolerance)
    return CreditFit(
        curves=fit.curves(fit.parameters),
        regression=Regression(*fit.population.regression(fit.spread)),
        students=fit.students,
        is_given=is_given,
        is_tied=fit.is_tied,
        metric=float(fit.link[_METRIC]),
        drift=drift,
        log_likelihood=log_likelihood,
        iterations=fit.iterations,
        converged=converged,
    )


def _no_drift(n_items: int) -> Drift:
    nothing = np.full(n_items, np.nan)
    return Drift(nothing, nothing, nothing, nothing, nothing, nothing, nothing, nothing, np.nan)


class _Fit:
    """The estimates so far. An item's parameters are as `CreditModel.scores` has them.

    Its steps are held at the mean ability of those who met it, since on an adaptive test that is where items are alike.
    """

    parameters: Floats  # (items, parameters)
    link: Floats
    spread: Floats  # the population's parameters
    counts: Floats  # a table of the students expected at each node, at the last pass

    def __init__(self, items: Ints, points: Ints, bank: Bank, population: Population, with_priors: bool) -> None:
        self.bank, self.population, self.iterations = bank, population, 0
        n_items, most = bank.steps.shape
        has_step = np.arange(most) < bank.max_points[:, None]
        self.is_tied = (bank.a > 0) & (np.isfinite(bank.steps) == has_step).all(axis=1)
        is_guessed = np.where(self.is_tied, bank.c > 0, bank.blind_guess > 0) & (bank.max_points == 1)
        self.exists = np.column_stack([np.ones(n_items, bool), is_guessed, has_step])
        self.means, self.centres = np.zeros(self.exists.shape), np.zeros(n_items)
        self.means[:, SLOPE] = WEAK_PRIORS.slope_mean
        self.means[:, GUESSING] = np.where(
            self.is_tied & is_guessed, logit(np.clip(bank.c, 1e-6, 0.99)), guessing_logits(bank.blind_guess)
        )
        sds = np.tile([0, WEAK_PRIORS.guessing_logit_sd, *[WEAK_PRIORS.intercept_sd] * most], (n_items, 1))
        sds[:, SLOPE] = np.where(self.is_tied, WEAK_PRIORS.slope_sd, _FIRST_SLOPE_SD)
        self.precisions = with_priors * self.exists / sds**2

        model = self.curves(self.means)
        self.rows = model.rows(items, points)
        totals = np.bincount(self.rows[self.rows >= 0], minlength=model.first_rows[-1])
        self.students = model.by_item(totals).astype(int)
        self.link, self.is_metric_free = _PLAIN_LINK.copy(), True
        self.given_slopes, self.given_steps = self._standardised_vendor(has_step)
        below = np.minimum(model.first_rows[:-1, None] + np.arange(most), len(totals) - 2)
        self.parameters = self.means.copy()
        self.parameters[:, FIRST_STEP:] = has_step * np.log((totals[below + 1] + 1) / (totals[below] + 1))
        self.parameters[is_guessed, FIRST_STEP] -= 0.5
        self.parameters = self.linked(self.parameters, self.link, self.is_tied)
        rough = self.curves(self.parameters).posterior(self.rows, 0.0, 1.0).mean
        self.spread = population.start(rough / (rough.std() + 1e-9))

    def _standardised_vendor(self, has_step: Bools) -> tuple[Floats, Floats]:
        """Slopes about 1 and intercepts about 0, wherever the vendor's scale lies and whatever its unit."""
        is_known = has_step & self.is_tied[:, None]
        a, steps = np.where(self.is_tied, self.bank.a, 0), np.where(is_known, self.bank.steps, 0)
        if not is_known.any():
            return a, steps
        middle = np.average(steps, weights=is_known * (self.students[:, None] + 1e-6))
        return a / np.median(a[self.is_tied]), is_known * a[:, None] * (middle - steps)

    @property
    def takers(self) -> tuple[Floats, Floats]:
        return self.counts, self.centres

    def curves(self, parameters: Floats) -> CreditModel:
        slope, guessing = parameters[:, SLOPE].copy(), expit(parameters[:, GUESSING]) * self.exists[:, GUESSING]
        intercepts = (parameters[:, FIRST_STEP:] - (slope * self.centres)[:, None]) * self.exists[:, FIRST_STEP:]
        return CreditModel(self.bank.max_points, slope, intercepts, guessing)

    def _by_link(self, items: Bools) -> Floats:
        """These items' parameters, but for guessing, are linear in the link. Returns (items, parameters, 3)."""
        slopes, steps = self.given_slopes[items, None], self.given_steps[items]
        design = np.zeros((len(slopes), self.exists.shape[1], 3))
        design[:, SLOPE, :1] = slopes
        design[:, FIRST_STEP:] = np.stack(np.broadcast_arrays(slopes * self.centres[items, None], slopes, steps), 2)
        return design

    def linked(self, parameters: Floats, link: Floats, items: Bools) -> Floats:
        """With the vendor's parameters for these items."""
        parameters = parameters.copy()
        parameters[items] = self._by_link(items) @ link
        parameters[items, GUESSING] = self.means[items, GUESSING]
        return parameters

    def climb(self, tolerance: float) -> tuple[float, bool]:
        """Returns the log likelihood, and whether the search converged."""
        tied, is_free = self.is_tied, self.exists & ~self.is_tied[:, None]
        design, identity = self._by_link(tied), np.eye(is_free.shape[1])
        design[:, :, _METRIC] *= self.is_metric_free
        link_precisions = np.array([0.1, 0.1, 4.0])
        precisions, free, ends = self.precisions[is_free], is_free[~tied], is_free.sum() + np.array([0, 3])

        def unpacked(vector: Floats) -> tuple[Floats, Floats, Floats]:
            (own, link, spread), parameters = np.split(vector, ends), self.parameters.copy()
            parameters[is_free] = own
            return self.linked(parameters, link, tied), link, spread

        def evaluate(vector: Floats) -> Evaluation:
            parameters, link, spread = unpacked(vector)
            model = self.curves(parameters)
            abilities = model.posterior(self.rows, *self.population.prior(spread), keep_counts=True)
            self.counts = abilities.counts
            by_item, information = model.scores(self.counts, self.centres)
            astray, link_astray = (parameters - self.means)[is_free], link - _PLAIN_LINK
            by_link = np.einsum("ipk,ip->k", design, by_item[tied]) - link_precisions * link_astray
            on_link = np.tensordot(design, information[tied] @ design, ([0, 1], [0, 1])) + np.diag(link_precisions)
            on_items = information[~tied] * (free[:, :, None] & free[:, None, :])
            inverse = np.linalg.inv(on_items + (self.precisions[~tied] + DAMPING)[:, :, None] * identity)
            spread_prior, by_spread, on_spread = self.population.score(spread, abilities)

            # Plain EM is slowest at shifting and stretching the whole scale (Liu, Rubin & Wu 1998).
            shift, stretch = np.zeros((2, *parameters.shape))
            shift[:, FIRST_STEP:] = model.slope[:, None]
            stretch[:, SLOPE], stretch[:, FIRST_STEP:] = model.slope, (model.slope * self.centres)[:, None]
            moves = np.column_stack([[shift[is_free], stretch[is_free]], link[0] * tied.any() * np.eye(3)[[1, 0]]])
            on_moves = self.population.scale_information(spread) + moves**2 @ np.append(precisions, link_precisions)

            def em_step(gradient: Floats) -> Floats:
                (own, of_link, of_spread), padded = np.split(gradient, ends), np.zeros(free.shape)
                padded[free] = own
                step = np.append(np.einsum("ijk,ik->ij", inverse, padded)[free], np.linalg.solve(on_link, of_link))
                return np.append(step + (moves @ gradient[: ends[1]] / on_moves) @ moves, of_spread / on_spread)

            log_prior = spread_prior - (precisions @ astray**2 + link_precisions @ link_astray**2) / 2
            gradient = np.concatenate([by_item[is_free] - precisions * astray, by_link, by_spread])
            return Evaluation(float(abilities.log_likelihood.sum()), float(log_prior), gradient, em_step)

        start = np.concatenate([self.parameters[is_free], self.link, self.spread])
        best = maximise(evaluate, start, tolerance * max(1, len(start) / _PARAMETERS_PER_TOLERANCE))
        self.parameters, self.link, self.spread = unpacked(best.parameters)
        self.iterations += best.iterations
        return best.log_likelihood, best.converged

    def centre_on_takers(self) -> None:
        at_nodes = self.curves(self.parameters).by_item(self.counts)
        centres = at_nodes @ GRID / np.maximum(self.students, 1)
        self.parameters[:, FIRST_STEP:] += (self.parameters[:, SLOPE] * (centres - self.centres))[:, None]
        self.centres = centres

    def learn_priors(self, items: Bools) -> None:
        """An item that few students met is taken to be like the others of its type (empirical Bayes)."""
        gradient, information = self.curves(self.parameters).scores(*self.takers)
        types = self.bank.max_points * 2 + self.exists[:, GUESSING]
        for kind in np.unique(types[items]):
            alike = items & (types == kind)
            seen = alike & (self.students > 0)
            for column in (SLOPE, *range(FIRST_STEP, FIRST_STEP + kind // 2)) if seen.sum() >= _FEWEST_ALIKE else ():
                variance = 1 / (information[seen, column, column] + 1e-6)
                unshrunk = self.parameters[seen, column] + gradient[seen, column] * variance
                mean, sd = _typical(unshrunk, variance, _LEAST_SLOPE_SD if column == SLOPE else _LEAST_STEP_SD)
                self.means[alike, column], self.precisions[alike, column] = mean, 1 / sd**2


def _typical(estimates: Floats, variance: Floats, least_sd: float) -> tuple[float, float]:
    """The mean and sd of the true values behind these noisy estimates."""
    spread = 1.0
    for _ in range(10):
        weights = 1 / (variance + spread)
        mean = np.average(estimates, weights=weights)
        spread = max(np.average((estimates - mean) ** 2 - variance, weights=weights**2), least_sd**2)
    return float(mean), float(np.sqrt(spread))
