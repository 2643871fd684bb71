"""How ability is spread among the students: a latent regression on other scores (Mislevy 1985).

ability ~ N(predictors @ coefficients + constant, residual_sd[group]^2), held to overall mean 0 and variance 1.
"""

from dataclasses import dataclass

import numpy as np

from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.stats.irt.posterior import Posterior

LARGEST_PRIOR_MEAN = 4.5  # one wild score must not put a student off the grid
_LEAST_VARIANCE = 0.15**2  # the grid cannot resolve a narrower prior
_GROUP_PRECISION = 10.0  # of a group's log variance about the common one: worth 20 students of known ability
_COMMON_WEIGHT = 2.0  # of a prior that keeps the residual variance from 0 when students are few


@dataclass(frozen=True)
class Regression:
    coefficients: Floats  # (predictors,)
    constant: float
    sds: Floats  # the residual sd of each variance group, and then of all students

    def prior(self, predictors: Floats, variance_groups: Ints | None = None) -> tuple[Floats, Floats]:
        """Each student's mean and sd of ability before their answers are seen. A new group gets the common sd."""
        mean = np.clip(predictors @ self.coefficients + self.constant, -LARGEST_PRIOR_MEAN, LARGEST_PRIOR_MEAN)
        groups = np.full(len(mean), -1) if variance_groups is None else np.minimum(variance_groups, len(self.sds) - 1)
        return mean, self.sds[groups]


class Population:
    """Its parameters are the whitened predictors' weights, then each group's log variance, before rescaling."""

    def __init__(self, n_students: int, predictors: Floats | None, variance_groups: Ints | None) -> None:
        predictors = np.empty((n_students, 0)) if predictors is None else np.asarray(predictors, float)
        if not np.isfinite(predictors).all():
            raise ValueError("Predictors must be complete: fill in missing scores first.")
        self.n_students = max(n_students, 1)
        self.centre = predictors.sum(axis=0) / self.n_students
        centred = predictors - self.centre
        spread = np.sqrt(np.square(centred).sum(axis=0) / self.n_students)
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-9 * np.abs(self.centre))
        variances, axes = np.linalg.eigh(centred.T @ centred * np.outer(scale, scale) / self.n_students)
        kept = variances > 1e-8  # collinear and constant predictors add no direction
        self.whitening = scale[:, None] * axes[:, kept] / np.sqrt(variances[kept])
        self.whitened = self.whitening.T @ centred.T
        self.groups = np.zeros(n_students, np.intp) if variance_groups is None else variance_groups.astype(np.intp)
        self.sizes = np.bincount(self.groups, minlength=1)
        self.shares = self.sizes / self.n_students if n_students else np.ones(1)
        self.n_weights = len(self.whitened)

    def start(self, rough_abilities: Floats) -> Floats:
        """rough_abilities: (students,), with variance about 1."""
        weights = self.whitened @ rough_abilities / (self.n_students + 5 * self.n_weights)
        return np.append(weights, np.full(len(self.sizes), np.log(max(1 - weights @ weights, 0.1))))

    def _rescaled(self, parameters: Floats) -> tuple[Floats, Floats, float]:
        """The weights, each group's variance above the least, and the factor that made the total variance 1."""
        weights, variances = parameters[: self.n_weights], np.exp(parameters[self.n_weights :])
        factor = float((1 - _LEAST_VARIANCE) / (weights @ weights + self.shares @ variances))
        return weights * np.sqrt(factor), variances * factor, factor

    def prior(self, parameters: Floats) -> tuple[Floats | float, Floats | float]:
        """Each student's prior mean and sd."""
        if len(parameters) == 1:
            return 0.0, 1.0
        weights, variances, _ = self._rescaled(parameters)
        mean = np.clip(weights @ self.whitened, -LARGEST_PRIOR_MEAN, LARGEST_PRIOR_MEAN)
        return mean, np.sqrt(variances + _LEAST_VARIANCE)[self.groups]

    def score(self, parameters: Floats, abilities: Posterior) -> tuple[float, Floats, Floats]:
        """The parameters' log prior, the gradient of the log posterior, and the diagonal of the information."""
        if len(parameters) == 1:
            return 0.0, np.zeros(1), np.ones(1)
        weights, variances, factor = self._rescaled(parameters)
        mean, sd = self.prior(parameters)
        residual, precision = abilities.mean - mean, 1 / np.square(sd)
        by_weight = self.whitened @ (residual * precision * (np.abs(mean) < LARGEST_PRIOR_MEAN))
        excess = np.bincount(self.groups, (residual**2 + abilities.sd**2) * precision - 1, len(self.sizes))
        free_share = variances / (variances + _LEAST_VARIANCE)

        common = self.shares @ np.log(variances)
        apart = np.log(variances) - common
        log_prior = _COMMON_WEIGHT * common - _GROUP_PRECISION * apart @ apart / 2
        by_variance = excess * free_share / 2 + _COMMON_WEIGHT * self.shares
        by_variance -= _GROUP_PRECISION * (apart - self.shares * apart.sum())

        # Whatever would change the total variance is undone by the rescaling.
        by_scale = (by_weight @ weights / 2 + by_variance.sum()) / (1 - _LEAST_VARIANCE)
        by_weight = (by_weight - 2 * by_scale * weights) * np.sqrt(factor)
        by_variance -= by_scale * self.shares * variances
        # Ability is only measured, so about half of the complete-data information on its variance is there.
        information = np.append(
            np.full(self.n_weights, (np.sum(precision) + _COMMON_WEIGHT) * factor),
            self.sizes * free_share**2 / 4 + _GROUP_PRECISION,
        )
        return float(log_prior), np.append(by_weight, by_variance), information

    def scale_information(self, parameters: Floats) -> tuple[float, float]:
        """Complete-data information on a shift, and on a stretch, of everyone's ability."""
        weights, variances, _ = self._rescaled(parameters)
        precision = self.n_students * self.shares @ (1 / (variances + _LEAST_VARIANCE))
        return float(precision), float(2 * self.n_students + precision * weights @ weights)

    def regression(self, parameters: Floats) -> tuple[Floats, float, Floats]:
        """Coefficients of the caller's predictors, the constant, and the residual sd of each group and then of all."""
        weights, variances, _ = self._rescaled(parameters)
        coefficients = self.whitening @ weights
        sds = np.sqrt(np.append(variances, self.shares @ variances) + _LEAST_VARIANCE)
        return coefficients, float(-self.centre @ coefficients), sds
