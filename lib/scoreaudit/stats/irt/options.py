"""Item response models of every option: the nominal model (Bock 1972) and the nested logit (Suh & Bolt 2010)."""

from dataclasses import dataclass, replace

import numpy as np

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.irt import EVERY_ITEM, BinaryModel
from scoreaudit.stats.irt.posterior import GRID, blocks, expectation, option_totals
from scoreaudit.stats.irt.search import DAMPING, Evaluation, maximise

_POWERS = GRID ** np.arange(3)[:, None]


@dataclass(frozen=True)
class NominalModel:
    """P(option) is a softmax of slope * ability + intercept over the item's possible options; each set sums to 0."""

    slope: Floats  # (items, options)
    intercept: Floats  # (items, options)
    possible: Bools  # (items, options): those offered or, in a model of distractors, the wrong ones among them
    log_likelihood: float
    iterations: int
    converged: bool

    def chances(self, abilities: Floats = GRID, items: Ints | slice = EVERY_ITEM) -> Floats:
        """Returns (abilities, items, options)."""
        return _softmax(self.slope[items], self.intercept[items], self.possible[items], abilities).transpose(2, 0, 1)

    def log_chances(self, abilities: Floats = GRID) -> Floats:
        """Returns (items, options, abilities); -inf for an impossible option."""
        return _log(_softmax(self.slope, self.intercept, self.possible, abilities))


@dataclass(frozen=True)
class DistractorModel:
    """P(option | wrong, ability) and, where several are accepted, P(option | right), on a binary model's scale."""

    slope: Floats  # (items, options)
    intercept: Floats  # (items, options)
    wrong: Bools  # (items, options): offered and not accepted
    key_shares: Floats  # (items, options): of right answers; 0 for a wrong option
    iterations: int
    converged: bool

    def chances(self, binary: BinaryModel, abilities: Floats = GRID, items: Ints | slice = EVERY_ITEM) -> Floats:
        """Every option's chance, given the binary model of the fit. Returns (abilities, items, options)."""
        wrong, key_shares = self.wrong[items], self.key_shares[items]
        scores = binary.option_chances(abilities, items).transpose(1, 2, 0)
        chances = _softmax(self.slope[items], self.intercept[items], wrong, abilities)
        # Where every option is accepted, or none is, the one side has all of the chance.
        chances *= np.where(key_shares.sum(axis=1)[:, None, None] > 0, scores[:, :1], 1)
        chances += np.where(wrong.sum(axis=1)[:, None, None] > 0, scores[:, 1:], 1) * key_shares[:, :, None]
        return chances.transpose(2, 0, 1)

    def log_chances(self, binary: BinaryModel, abilities: Floats = GRID) -> Floats:
        """Returns (items, options, abilities); -inf for an option that is not offered."""
        return _log(self.chances(binary, abilities).transpose(1, 2, 0))


def fit_nominal(
    answers: Answers, *, slope_sd: float = 1.5, intercept_sd: float = 4.0, tolerance: float = 0.01
) -> NominalModel:
    """Marginal maximum likelihood, with ability N(0, 1) and higher ability favouring the key.

    The two sds are of normal priors, which keep rare options finite; infinity switches them off.
    """
    student_blocks, offered = list(blocks(answers)), _offered(answers)
    prior_means = np.stack([_centred(1.0 * answers.key, offered), np.zeros(offered.shape)], axis=1)
    precisions = 1 / np.square([slope_sd, intercept_sd])

    def evaluate(parameters: Floats) -> Evaluation:
        items = parameters.reshape(prior_means.shape)
        slope = items[:, 0]
        chances = _softmax(slope, items[:, 1], offered, GRID)
        abilities = expectation(student_blocks, len(answers), _log(chances), 0.0, 1.0)
        alone = _item_evaluation(abilities.counts, chances, items - prior_means, precisions, offered)
        on_stretch, on_shift = np.array([2, 1]) * max(len(answers), 1) + precisions * np.sum(slope**2)

        def em_step(vector: Floats) -> Floats:
            # Plain EM is slowest at shifting and stretching the whole scale (Liu, Rubin & Wu 1998).
            along = np.einsum("ik,ijk->j", slope, vector.reshape(items.shape)) / [on_stretch, on_shift]
            return alone.em_step(vector) + (slope[:, None] * along[:, None]).ravel()

        return replace(alone, log_likelihood=float(abilities.log_likelihood.sum()), em_step=em_step)

    start = prior_means.copy()
    start[:, 1] = _centred(np.log(option_totals(answers) + 0.5), offered)
    best = maximise(evaluate, start.ravel(), tolerance)
    slope, intercept = (_centred(values, offered) for values in best.parameters.reshape(start.shape).swapaxes(0, 1))
    return NominalModel(slope, intercept, offered, float(best.log_likelihood), best.iterations, best.converged)


def fit_distractors(
    answers: Answers,
    binary: BinaryModel,
    prior_mean: Floats | float = 0.0,
    prior_sd: Floats | float = 1.0,
    *,
    slope_sd: float = 0.5,
    intercept_sd: float = 1.5,
) -> DistractorModel:
    """Which wrong option students choose, by their ability under the binary model and this prior.

    The counts come from abilities given right and wrong alone, which takes one pass but flattens the slopes a little.
    """
    offered = _offered(answers)
    wrong, accepted = offered & ~answers.key, offered & answers.key
    table = binary.log_chances()
    by_option = np.where(answers.key[:, :, None], table[:, 1:], table[:, :1])
    counts = expectation(blocks(answers), len(answers), by_option, prior_mean, prior_sd).counts
    totals, wrong_counts = counts.sum(axis=2) + 0.5, counts * wrong[:, :, None]
    precisions = 1 / np.square([slope_sd, intercept_sd])
    start = np.stack([np.zeros(wrong.shape), _centred(np.log(totals), wrong)], axis=1)

    def evaluate(parameters: Floats) -> Evaluation:
        items = parameters.reshape(start.shape)
        chances = _softmax(items[:, 0], items[:, 1], wrong, GRID)
        return _item_evaluation(wrong_counts, chances, items, precisions, wrong)

    best = maximise(evaluate, start.ravel(), 0.01)
    slope, intercept = best.parameters.reshape(start.shape).swapaxes(0, 1)
    key_shares = totals * accepted / np.maximum((totals * accepted).sum(axis=1, keepdims=True), 0.5)
    return DistractorModel(slope, intercept, wrong, key_shares, best.iterations, best.converged)


def _offered(answers: Answers) -> Bools:
    return np.arange(answers.n_options) < answers.option_counts[:, None]


def _centred(values: Floats, possible: Bools) -> Floats:
    means = (values * possible).sum(axis=1) / np.maximum(possible.sum(axis=1), 1)
    return (values - means[:, None]) * possible


def _log(chances: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(chances)


def _softmax(slope: Floats, intercept: Floats, possible: Bools, abilities: Floats) -> Floats:
    """Returns (items, options, abilities)."""
    logits = np.column_stack([slope.ravel(), intercept.ravel()]) @ np.stack([abilities, np.ones(len(abilities))])
    odds = np.exp(np.clip(logits, -300, 300, out=logits), out=logits).reshape(*slope.shape, len(abilities))
    odds[~possible] = 0
    odds *= 1 / np.maximum(odds.sum(axis=1, keepdims=True), 1e-300)
    return odds


def _item_evaluation(
    counts: Floats, chances: Floats, offsets: Floats, precisions: Floats, possible: Bools
) -> Evaluation:
    """The multinomial logits of all items, given counts (items, options, nodes).

    offsets: (items, 2, options), of slopes and intercepts from their prior means.
    """
    n_items, n_options = possible.shape
    expected = counts.sum(axis=1, keepdims=True) * chances
    gradient = ((counts - expected) @ _POWERS[1::-1].T).swapaxes(1, 2) - precisions[:, None] * offsets
    gradient = np.stack([_centred(gradient[:, 0], possible), _centred(gradient[:, 1], possible)], axis=1)
    constant, linear, square = (
        (expected @ power)[:, :, None] * np.eye(n_options) - (expected * power) @ chances.swapaxes(1, 2)
        for power in _POWERS
    )
    information = np.block([[square, linear], [linear, constant]])
    information += np.diag(np.repeat(precisions + DAMPING, n_options))

    def em_step(vector: Floats) -> Floats:
        return np.linalg.solve(information, vector.reshape(n_items, -1, 1)).ravel()

    log_likelihood = float(np.sum(counts * np.log(np.maximum(chances, 1e-300))))
    return Evaluation(log_likelihood, -np.sum(precisions[:, None] * offsets**2) / 2, gradient.ravel(), em_step)
