"""Right-or-wrong item response models (3PL, 2PL, Rasch), by marginal maximum likelihood (Bock & Aitkin 1981)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, logit

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.stats.irt.population import Population, Regression
from scoreaudit.stats.irt.posterior import GRID, blocks, expectation, scored
from scoreaudit.stats.irt.search import DAMPING, Evaluation, maximise

Kind = Literal["3pl", "2pl", "rasch"]
EVERY_ITEM = slice(None)


@dataclass(frozen=True)
class BinaryPriors:
    """Normal priors on each item's parameters. An infinite sd switches one off."""

    slope_mean: float = 1.0
    slope_sd: float = 1.0
    intercept_sd: float = 3.0
    guessing_logit_mean: float | None = None  # None: a little under the chance of a blind guess
    guessing_logit_sd: float = 0.7


WEAK_PRIORS = BinaryPriors()
NO_PRIORS = BinaryPriors(slope_sd=np.inf, intercept_sd=np.inf, guessing_logit_sd=np.inf)


@dataclass(frozen=True)
class BinaryModel:
    """P(right) = guessing + (1 - guessing) * expit(slope * ability + intercept), where ability has mean 0 and sd 1.

    A Rasch model has one slope for all items, which is the sd of ability in logits.
    """

    slope: Floats  # (items,)
    intercept: Floats  # (items,)
    guessing: Floats  # (items,)
    coefficients: Floats  # (predictors,)
    constant: float
    residual_sd: float  # of all students together
    group_residual_sd: Floats  # (variance groups,)
    item_misfit: Floats  # (items,): root mean square gap between the share right and the curve; NaN if unseen
    log_likelihood: float
    iterations: int
    converged: bool

    def chances(self, abilities: Floats = GRID) -> Floats:
        """The chance of a right answer. Returns (abilities, items)."""
        return self.guessing + (1 - self.guessing) * expit(abilities[..., None] * self.slope + self.intercept)

    def option_chances(self, abilities: Floats, items: Ints | slice = EVERY_ITEM) -> Floats:
        """Of a wrong and of a right answer. Returns (abilities, items, 2)."""
        return _curves(self.slope[items], self.intercept[items], self.guessing[items], abilities)[0].transpose(2, 0, 1)

    def log_chances(self, abilities: Floats = GRID) -> Floats:
        """Of a wrong and of a right answer. Returns (items, 2, abilities)."""
        return np.log(_curves(self.slope, self.intercept, self.guessing, abilities)[0])

    def prior(self, predictors: Floats, variance_groups: Ints | None = None) -> tuple[Floats, Floats]:
        sds = np.append(self.group_residual_sd, self.residual_sd)
        return Regression(self.coefficients, self.constant, sds).prior(predictors, variance_groups)


def fit_binary(
    answers: Answers,
    kind: Kind = "3pl",
    predictors: Floats | None = None,
    variance_groups: Ints | None = None,
    *,
    priors: BinaryPriors = WEAK_PRIORS,
    blanks_wrong: bool = False,
    tolerance: float = 0.01,
) -> BinaryModel:
    """Fit all items, pooled across forms, together with the regression of ability on the predictors.

    predictors: (students, d), complete, perhaps collinear. variance_groups: (students,), small numbers from 0; each
    group has its own residual sd. `tolerance` is the gain in log likelihood that is not worth another step.
    """
    if kind not in ("3pl", "2pl", "rasch"):
        raise ValueError(f"The kind of model must be 3pl, 2pl or rasch, not {kind!r}.")
    scores = scored(answers, blanks_wrong)
    student_blocks = list(blocks(scores))
    population = Population(len(answers), predictors, variance_groups)
    prior_means, prior_precisions = _item_priors(answers, kind, priors)
    n_item_parameters, width = prior_means.size, prior_means.shape[1]
    misfit = np.empty(answers.n_items)

    def evaluate(parameters: Floats) -> Evaluation:
        items, spread = parameters[:n_item_parameters].reshape(prior_means.shape), parameters[n_item_parameters:]
        slope, intercept, guessing = _unpack(items)
        chances, knows = _curves(slope, intercept, guessing, GRID)
        abilities = expectation(student_blocks, len(answers), np.log(chances), *population.prior(spread))
        misfit[:] = _misfit(abilities.counts, chances)
        gradient, information = _item_scores(abilities.counts, chances, knows, guessing, width)
        gradient -= prior_precisions * (items - prior_means)
        information += (prior_precisions + DAMPING)[:, :, None] * np.eye(width)
        if kind == "rasch":
            information[:, 0, 1] = information[:, 1, 0] = 0
            information[:, 0, 0] = information[:, 0, 0].mean()
        inverse = np.linalg.inv(information)
        spread_prior, spread_gradient, spread_information = population.score(spread, abilities)
        on_shift, on_stretch = population.scale_information(spread)

        def em_step(vector: Floats) -> Floats:
            by_item = vector[:n_item_parameters].reshape(items.shape)
            step = np.einsum("ijk,ik->ij", inverse, by_item)
            # Plain EM is slowest at shifting and stretching the whole scale (Liu, Rubin & Wu 1998).
            step[:, 0] += slope * (slope @ by_item[:, 0]) / (on_stretch + slope**2 @ prior_precisions[:, 0])
            step[:, 1] += slope * (slope @ by_item[:, 1]) / (on_shift + slope**2 @ prior_precisions[:, 1])
            if kind == "rasch":
                step[:, 0] = step[:, 0].mean()
            return np.append(step, vector[n_item_parameters:] / spread_information)

        log_prior = spread_prior - np.sum(prior_precisions * (items - prior_means) ** 2) / 2
        log_likelihood = float(abilities.log_likelihood.sum())
        return Evaluation(log_likelihood, log_prior, np.append(gradient, spread_gradient), em_step)

    items, rough_abilities = _start(scores, prior_means, kind)
    best = maximise(evaluate, np.append(items, population.start(rough_abilities)), tolerance)
    slope, intercept, guessing = _unpack(best.parameters[:n_item_parameters].reshape(items.shape))
    coefficients, constant, sds = population.regression(best.parameters[n_item_parameters:])
    return BinaryModel(
        slope=slope,
        intercept=intercept,
        guessing=guessing,
        coefficients=coefficients,
        constant=constant,
        residual_sd=float(sds[-1]),
        group_residual_sd=sds[:-1],
        item_misfit=misfit,
        log_likelihood=float(best.log_likelihood),
        iterations=best.iterations,
        converged=best.converged,
    )


def guessing_logits(blind_guess: Floats) -> Floats:
    """Distractors draw weak students, who so do a little worse than a blind guess."""
    return logit(np.clip(0.8 * blind_guess, 0.02, 0.4))


def _item_priors(answers: Answers, kind: Kind, priors: BinaryPriors) -> tuple[Floats, Floats]:
    """Means and precisions of slope, intercept and, in a 3PL, the logit of guessing. Each is (items, 2 or 3)."""
    means = np.zeros((answers.n_items, 3))
    means[:, 0] = priors.slope_mean
    from_options = guessing_logits(answers.key.sum(axis=1) / np.maximum(answers.option_counts, 1))
    means[:, 2] = from_options if priors.guessing_logit_mean is None else priors.guessing_logit_mean
    precisions = np.tile(
        1 / np.square([priors.slope_sd, priors.intercept_sd, priors.guessing_logit_sd]), (len(means), 1)
    )
    if kind == "rasch":
        precisions[:, 0] /= answers.n_items  # one slope, so one prior
    width = 3 if kind == "3pl" else 2
    return means[:, :width], precisions[:, :width]


def _unpack(items: Floats) -> tuple[Floats, Floats, Floats]:
    return items[:, 0], items[:, 1], expit(items[:, 2]) if items.shape[1] == 3 else np.zeros(len(items))


def _curves(slope: Floats, intercept: Floats, guessing: Floats, abilities: Floats) -> tuple[Floats, Floats]:
    """Chances of a wrong and a right answer (items, 2, abilities), and of knowing the answer (items, abilities)."""
    odds = np.exp(np.clip(slope[:, None] * abilities + intercept[:, None], -50, 50))
    knows = odds / (1 + odds)
    rest = 1 - guessing[:, None]
    return np.stack([rest / (1 + odds), guessing[:, None] + rest * knows], axis=1), knows


def _item_scores(counts: Floats, chances: Floats, knows: Floats, guessing: Floats, width: int) -> tuple[Floats, Floats]:
    """Gradient (items, width) and information (items, width, width) of the expected complete-data log likelihood."""
    wrong, right = chances[:, 0], chances[:, 1]
    by_logit = knows / right
    # Derivatives of logit(P(right)), which turn this into a logistic regression.
    derivatives = np.stack([by_logit * GRID, by_logit, guessing[:, None] / right][:width], axis=1)
    residual = counts[:, 1] * wrong - counts[:, 0] * right
    weighted = derivatives * (counts.sum(axis=1) * wrong * right)[:, None]
    return np.einsum("ijq,iq->ij", derivatives, residual), weighted @ derivatives.transpose(0, 2, 1)


def _misfit(counts: Floats, chances: Floats) -> Floats:
    """The root mean square deviation of each item, weighted by the abilities of those who answered it."""
    seen = counts.sum(axis=1)
    squares = np.square(counts[:, 1] - seen * chances[:, 1]) / np.maximum(seen, 1e-3)
    answered = seen.sum(axis=1)
    return np.sqrt(squares.sum(axis=1) / np.where(answered > 0.5, answered, np.nan))


def _start(scores: Answers, prior_means: Floats, kind: Kind) -> tuple[Floats, Floats]:
    """Item parameters from each item's share right and its correlation with the total, and the totals as z-scores."""
    abilities, (seen, right, lean) = np.zeros(len(scores)), np.zeros((3, scores.n_items))
    for students, items, options in scores.by_form():
        answered, is_right = options >= 0, options == 1
        total = (is_right.sum(axis=1, dtype=np.int32) + 0.5) / (answered.sum(axis=1, dtype=np.int32) + 1)
        abilities[students] = z_scores = (total - total.mean()) / (total.std() + 1e-9)
        seen[items] += answered.sum(axis=0, dtype=np.int32)
        right[items] += is_right.sum(axis=0, dtype=np.int32)
        lean[items] += np.einsum("s,si->i", z_scores.astype(np.float32), is_right)
    start, guessing = prior_means.copy(), _unpack(prior_means)[2]
    knows = np.clip(((right + 0.5) / (seen + 1) - guessing) / (1 - guessing), 0.05, 0.99)
    if kind != "rasch":
        rise = lean / (seen + 1) / (1 - guessing) / (knows * (1 - knows))
        from_data = np.clip(rise / np.sqrt(np.maximum(1 - 0.45 * rise**2, 0.3)), -2, 2)
        start[:, 0] = (seen * from_data + 50) / (seen + 50)
    start[:, 1] = logit(knows) * np.sqrt(1 + 0.35 * start[:, 0] ** 2)
    return start, abilities
