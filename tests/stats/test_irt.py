import io
from dataclasses import asdict, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp
from tests.stats.made_up_answers import draw, reference, reference_pairs, sat12

from scoreaudit.stats.answers import BLANK, NOT_PRESENTED, Answers
from scoreaudit.stats.copying.similarity import chances_by_place
from scoreaudit.stats.irt import NO_PRIORS, BinaryModel, fit_binary
from scoreaudit.stats.irt.modes import modal_abilities
from scoreaudit.stats.irt.options import NominalModel, fit_distractors, fit_nominal
from scoreaudit.stats.irt.posterior import GRID, posterior, scored

MIRT_PRIORS = replace(NO_PRIORS, guessing_logit_mean=-1.5, guessing_logit_sd=0.5)


def binary_model(slope, intercept, guessing):
    slope, intercept, guessing = np.array([slope, intercept, guessing])
    return BinaryModel(slope, intercept, guessing, np.empty(0), 0, 1, np.ones(1), 0 * slope, 0, 0, True)


def nominal_model(items):
    slope, intercept = (items.filter(like=name).to_numpy() for name in ("slope", "intercept"))
    return NominalModel(slope, intercept, np.ones(slope.shape, bool), 0, 0, True)


@pytest.mark.parametrize("name", ["rasch", "2pl", "2pl_na", "3pl_prior"])
def test_binary_fits_and_abilities_agree_with_mirt(shared, name):
    answers, blanks_wrong = sat12(shared), name != "2pl_na"
    model = fit_binary(answers, name.split("_")[0], priors=MIRT_PRIORS, blanks_wrong=blanks_wrong, tolerance=1e-7)
    fit = reference(shared, "sat12_mirt_fits").set_index("model").loc[name]
    items = reference(shared, "sat12_mirt_binary_items").query("model == @name")
    sd, precision = np.sqrt(fit.latent_variance), 0.02 if name == "3pl_prior" else 1e-3
    assert model.converged
    assert model.log_likelihood == pytest.approx(fit.loglik, abs=0.005)
    assert_allclose([model.slope / sd, model.intercept, model.guessing], items[["a", "d", "c"]].T, atol=precision)

    table, expected = binary_model(items.a, items.d, items.c).log_chances(), reference(shared, "sat12_mirt_eap")
    abilities = posterior(scored(answers, blanks_wrong), table, 0.0, sd)
    assert_allclose([abilities.mean, abilities.sd], expected[[f"eap_{name}", f"sd_{name}"]].T, atol=1e-8)
    assert abilities.log_likelihood.sum() == pytest.approx(fit.loglik, abs=1e-5)


def test_nominal_fit_and_abilities_agree_with_mirt(shared):
    answers, expected = sat12(shared, without=["i11"]), nominal_model(reference(shared, "sat12_mirt_nominal31_items"))
    model = fit_nominal(answers, slope_sd=np.inf, intercept_sd=np.inf, tolerance=1e-7)
    fits = reference(shared, "sat12_mirt_fits").set_index("model").loglik
    assert model.converged
    assert model.log_likelihood == pytest.approx(fits["nominal31"], abs=0.005)
    assert_allclose([model.slope, model.intercept], [expected.slope, expected.intercept], atol=2e-3)
    eap = reference(shared, "sat12_mirt_eap").eap_nominal31
    assert_allclose(posterior(answers, expected.log_chances()).mean, eap, atol=1e-9)


def test_fits_with_no_maximum_reach_at_least_what_mirt_did(shared):
    fits = reference(shared, "sat12_mirt_fits").set_index("model").loglik
    assert fit_binary(sat12(shared), priors=NO_PRIORS, blanks_wrong=True, tolerance=1e-4).log_likelihood > fits["3pl"]
    assert fit_nominal(sat12(shared), slope_sd=np.inf, intercept_sd=np.inf).log_likelihood > fits["nominal"]


def test_modal_abilities_agree_with_aberrance_and_mirt(shared):
    answers, items = reference_pairs(shared, "sim", "pairs")[0], reference(shared, "sim_items")
    expected, binary = reference(shared, "sim_persons"), binary_model(items.a, -items.a * items.b, items.c)
    assert_allclose(modal_abilities(answers, nominal_model(items).log_chances), expected.theta_R, atol=3e-4)
    assert_allclose(modal_abilities(scored(answers), binary.log_chances), expected.theta_S, atol=3e-4)
    curves = nominal_model(reference(shared, "sim_nrm_items")).log_chances
    modes = modal_abilities(answers, curves, prior_sd=np.sqrt(10), bound=8)
    assert_allclose(modes, reference(shared, "sim_nrm_theta").theta, atol=3e-4)
    assert modal_abilities(answers.hide(answers.options >= 0), curves, 0.3) == pytest.approx(0.3, abs=1e-4)


def test_posterior_agrees_with_a_sum_over_each_students_answers():
    answers, rng = draw(0, 1500, places=12, options=6, forms=2, items=16, untidy=True).answers, np.random.default_rng(0)
    table, mean, sd = fit_nominal(answers).log_chances(), rng.normal(size=1500), rng.uniform(0.3, 1, 1500)
    joint = np.where(answers.options[:, :, None] >= 0, table[answers.items, np.maximum(answers.options, 0)], 0).sum(1)
    joint += stats.norm.logpdf(GRID, mean[:, None], sd[:, None]) + np.log(0.2)
    found = posterior(answers, table, mean, sd, keep_weights=True)
    assert_allclose(found.log_likelihood, logsumexp(joint, axis=1), atol=1e-10)
    assert_allclose(found.weights, np.exp(joint - found.log_likelihood[:, None]), atol=1e-10)
    with pytest.raises(ValueError, match="scored"):
        posterior(answers, fit_binary(answers).log_chances())


def test_items_regression_and_distractors_are_recovered_across_forms():
    drawn, rng = draw(1, 20_000, places=30, options=6, forms=5, items=60, untidy=True), np.random.default_rng(100)
    score = 500 + 50 * (0.8 * drawn.ability + 0.6 * rng.normal(size=20_000))
    missing = rng.random(20_000) < 0.2
    score[missing] = 500
    groups = np.where(np.arange(20_000) < 3, 3, missing)
    predictors = np.column_stack([score, 2 * score, np.full(20_000, 0.1)])
    model = fit_binary(drawn.answers, "3pl", predictors, groups)
    mean, sd = model.prior(predictors, groups)
    seen = np.isfinite(model.item_misfit)
    assert model.converged
    assert model.coefficients @ [1, 2, 0] == pytest.approx(0.8 / 50, rel=0.03)
    assert_allclose(model.group_residual_sd[:2], [0.6, 1], atol=0.04)
    assert_allclose(model.group_residual_sd[2:], model.residual_sd, atol=0.1)
    assert (mean.mean(), mean.var() + np.mean(sd**2)) == pytest.approx((0, 1), abs=1e-3)
    assert np.abs(model.slope - drawn.slope)[seen].mean() < 0.1
    assert np.abs(model.guessing - drawn.guessing)[seen].mean() < 0.04
    assert model.item_misfit[seen].max() < 0.03

    distractors, some = fit_distractors(drawn.answers, model, mean, sd), drawn.answers.take(slice(0, 500))
    chances = chances_by_place(some, drawn.ability[:500], lambda *at: distractors.chances(model, *at))[
        some.options >= 0
    ]
    assert_allclose(chances.sum(axis=1), 1)
    assert np.abs(chances - drawn.chances[:500][some.options >= 0]).mean() < 0.006


def awkward(students):
    """Item 0 is right for all, 1 unseen, 2 miskeyed, 3 has no key, 4 accepts all; nobody chose a fifth option."""
    drawn = draw(2, max(students, 1), places=20)
    options, key = drawn.answers.options[:students].copy(), drawn.answers.key.argmax(axis=1)
    options[:, 0], options[:, 1], options[:1] = key[0], NOT_PRESENTED, BLANK
    key[2] = (key[2] + 1) % 4
    answers = Answers.from_options(options, key, 5)
    answers.key[3], answers.key[4] = False, True
    return answers, drawn.ability[:students, None]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("students", [0, 1, 2, 8, 40, 3000])
def test_awkward_items_and_perfect_predictors_keep_every_parameter_finite(students):
    answers, ability = awkward(students)
    predictors = np.column_stack([ability, np.random.default_rng(0).normal(size=(students, 6))])
    models = [fit_binary(answers, kind, given) for kind in ("rasch", "2pl", "3pl") for given in (None, predictors)]
    nominal, distractors = fit_nominal(answers), fit_distractors(answers, models[-1])
    for model in *models, nominal, distractors:
        assert model.converged
        assert np.abs([model.slope, model.intercept]).max() < 12
    assert_allclose([nominal.chances().sum(axis=2), distractors.chances(models[-1]).sum(axis=2)], 1)
    assert np.isnan(models[-1].item_misfit[1])
    assert students < 3000 or models[2].slope[2] < 0


def test_an_item_that_is_not_monotone_has_the_largest_misfit():
    drawn = draw(3, 4000)
    key = drawn.answers.key[7].argmax()
    drawn.answers.options[np.abs(drawn.ability) > 1.2, 7] = (key + 1) % 4
    assert fit_binary(drawn.answers).item_misfit.argmax() == 7


def test_models_survive_savez_and_row_order_changes_only_rounding():
    answers = draw(4, 1500).answers
    binary = fit_binary(answers)
    for model in binary, fit_nominal(answers), fit_distractors(answers, binary):
        np.savez(file := io.BytesIO(), **asdict(model))
        np.testing.assert_equal(asdict(type(model)(**np.load(io.BytesIO(file.getvalue())))), asdict(model))
    assert_allclose(fit_binary(answers.take(slice(None, None, -1))).slope, binary.slope, atol=1e-3)
