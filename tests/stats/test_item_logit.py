import numpy as np
import pytest
from scipy.special import softmax
from statsmodels.discrete.discrete_model import MNLogit

from scoreaudit.stats.answers import BLANK, NOT_PRESENTED, Answers
from scoreaudit.stats.paper.item_logit import fit_item_logit


def draw(seed, n_students=1500, n_items=6):
    rng = np.random.default_rng(seed)
    predictors = np.column_stack([np.ones(n_students), rng.normal(size=(n_students, 2)), rng.random(n_students) < 0.4])
    logits = np.einsum("sp,ikp->sik", predictors, rng.normal(0, 0.6, (n_items, 5, 4)))
    options = (logits + rng.gumbel(size=logits.shape)).argmax(axis=2)
    return np.where(options == 4, BLANK, options), predictors


def fitted(options, predictors):
    model = fit_item_logit(Answers.from_options(options, np.zeros(options.shape[1], int), 4), predictors)
    assert model.converged
    return model.chances(np.arange(options.shape[1]), predictors).transpose(1, 2, 0)


def outside_answer(column, predictors):
    return MNLogit(column % 5, predictors).fit(disp=False).predict(predictors)


@pytest.mark.parametrize("n_students", [1500, 15_000])
def test_agrees_with_statsmodels(n_students):
    options, predictors = draw(0, n_students)
    for item, chances in enumerate(fitted(options, predictors)):
        np.testing.assert_allclose(chances, outside_answer(options[:, item], predictors), atol=2e-4)


def test_cells_not_presented_are_left_out():
    options, predictors = draw(1)
    options[:500, 0] = NOT_PRESENTED
    expected = outside_answer(options[500:, 0], predictors[500:])
    np.testing.assert_allclose(fitted(options, predictors)[0, 500:], expected, atol=2e-4)


def test_an_item_is_pooled_over_forms():
    options, predictors = draw(2)
    form = np.arange(len(options)) % 2
    order = np.array([range(6), range(5, -1, -1)])
    two_forms = Answers(
        np.take_along_axis(options, order[form], 1).astype(np.int8), form, order, np.array([6, 6]),
        np.eye(4, dtype=bool)[[0] * 6], np.full(6, 4),
    )  # fmt: skip
    chances = fit_item_logit(two_forms, predictors).chances(np.arange(6), predictors).transpose(1, 2, 0)
    np.testing.assert_allclose(chances, fitted(options, predictors), atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_awkward_items_and_predictors_fit(seed):
    options, predictors = draw(seed, 400)
    options[:, 0] = 0  # everyone right
    options[options[:, 1] == 2, 1] = 3  # an option that nobody chose
    options[:, 2] = predictors[:, 1] > 0  # perfectly predicted
    options[:, 3] = NOT_PRESENTED
    rare = np.arange(400) < 2
    chances = fitted(options, np.column_stack([predictors, rare, predictors[:, 1], np.zeros(400)]))
    np.testing.assert_allclose(chances.sum(axis=2), 1, atol=1e-5)
    assert chances[0, :, 0].min() > 0.9999
    assert chances[1, :, 2].max() < 1e-9
    assert (chances[2].argmax(axis=1) == options[:, 2]).mean() > 0.99
    # At the maximum, the expected and observed counts agree.
    np.testing.assert_allclose(chances[4].sum(axis=0), np.bincount(options[:, 4] % 5, minlength=5), atol=0.05)


def test_recovers_known_chances():
    rng = np.random.default_rng(3)
    predictors = np.column_stack([np.ones(40_000), rng.normal(size=40_000)])
    logits = predictors @ np.array([[1, 0, -0.5, 0.3, -3], [1.2, 0, -0.4, 0.1, -0.5]])
    options = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)[:, None]
    chances = fitted(np.where(options == 4, BLANK, options), predictors)[0]
    assert np.abs(chances - softmax(logits, axis=1)).mean() < 0.004
