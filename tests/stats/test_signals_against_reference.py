"""Person fit, changes, preknowledge and times against R's aberrance and PerFit."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtri
from tests.stats.made_up_answers import reference, sat12

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.copying.fast_matches import fast_matches
from scoreaudit.stats.copying.similarity import chances_by_place
from scoreaudit.stats.irt import BinaryModel
from scoreaudit.stats.irt.options import NominalModel
from scoreaudit.stats.irt.posterior import scored
from scoreaudit.stats.students.guttman import fit_shares_right, guttman_fit
from scoreaudit.stats.students.person_fit import lz_star_tail, person_fit
from scoreaudit.stats.students.preknowledge import joint_tail
from scoreaudit.stats.students.response_times import TimeModel, fit_times, pace, speed_gap, time_divergence
from scoreaudit.stats.students.two_parts import erasure_index, excess_in_part, likelihood_root


def binary_model(items):
    slope, difficulty, guessing = (items[name].to_numpy(float) for name in "abc")
    return BinaryModel(slope, -slope * difficulty, guessing, *[None] * 8)


def sat12_model(shared, name):
    return binary_model(reference(shared, "sat12_mirt_binary_items").query("model == @name"))


class Simulated:
    def __init__(self, shared):
        self.read = partial(reference, shared)
        self.items, self.people = self.read("sim_items"), self.read("sim_persons")
        self.answers = Answers.from_options(self.cells("sim_final") - 1, self.items.key.to_numpy() - 1)
        self.scores, self.binary = scored(self.answers), binary_model(self.items)
        self.seconds = np.exp(self.cells("sim_logtimes"))
        self.times = TimeModel(self.items.beta.to_numpy(), self.items.alpha.to_numpy() ** 2, self.seconds.mean(0), None)

    def cells(self, name):
        return self.read(name)[self.items.item].to_numpy()


@pytest.fixture(scope="module")
def sim(shared):
    return Simulated(shared)


@pytest.mark.parametrize(("name", "model"), [("2pl", "2pl"), ("3pl", "3pl_prior")])
def test_lz_star_and_its_tail(shared, name, model):
    known = reference(shared, f"sat12_personfit_{name}")
    scores = scored(sat12(shared), blanks_wrong=True).take(slice(200))
    fit = person_fit(scores, sat12_model(shared, model), known.theta.to_numpy())
    inside = known.theta.abs() < 3.99  # at a bound the likelihood still has a slope, which aberrance ignores
    assert_allclose(fit.lz_star[inside], known.L_S_TS[inside], atol=5e-4)
    assert_allclose(ndtri(lz_star_tail(fit.lz_star, fit.skewness))[inside], known.L_S_TSCS[inside], atol=1e-3)


@pytest.mark.parametrize("estimate", ["BM", "WL"])
def test_lz_star_holds_for_other_estimates_of_ability(shared, estimate):
    known = reference(shared, "sat12_perfit_lzstar")
    scores = scored(sat12(shared), blanks_wrong=True).take(slice(200))
    fit = person_fit(scores, sat12_model(shared, "2pl"), known[f"theta_{estimate}"].to_numpy())
    assert_allclose(fit.lz_star, known[f"lzstar_{estimate}"], atol=5e-4)


@pytest.mark.parametrize("name", ["sat12", "sim"])
def test_guttman_errors_u3_and_ht(shared, sim, name):
    answers, known = sat12(shared) if name == "sat12" else sim.answers, reference(shared, f"{name}_nonparametric")
    fit = guttman_fit(answers, fit_shares_right(answers))
    assert_allclose(np.transpose(fit), known[["G_S", "U1_S", "U3_S", "HT_S"]], atol=1e-10)


def test_change_point(sim):
    known = sim.read("sim_changepoint")
    rows = known.person.to_numpy() - 1
    fit = person_fit(sim.scores.take(rows), sim.binary, sim.people.theta_S.to_numpy()[rows], shortest=0.25)
    assert_allclose(fit.change**2, known.S_S_MAX2, atol=3e-3)
    assert_allclose(fit.change, np.where(fit.change > 0, known.S_S_MAX1, known.S_S_MIN1), atol=1e-3)
    assert (fit.change_place + 1 == known.S_S_MAX2_cp).all()


def test_erasure_indices_of_students_and_groups(sim):
    changed, known = sim.cells("sim_final") != sim.cells("sim_initial"), sim.read("sim_tampering_persons")
    excess = excess_in_part(sim.scores, sim.binary, changed)
    assert_allclose(erasure_index(*excess[:3]), known.EDI_SD_NO, atol=1e-3)
    assert_allclose(erasure_index(*excess[:3], 0.5), known.EDI_SD_CO, atol=1e-3)
    assert_allclose(np.exp(excess.log_tail()), known.GBT_SD, atol=1e-4)
    assert_allclose(likelihood_root(sim.scores, sim.binary, changed), known.L_SD, atol=5e-3)  # at the bound
    right, expected, variance, more = (np.nansum(each.reshape(10, 20), axis=1) for each in excess[:4])
    groups = sim.read("sim_tampering_groups")
    assert_allclose(erasure_index(right, expected, variance), groups.EDI_SD_NO, atol=1e-3)
    assert_allclose(erasure_index(right, expected, variance, 0.5), groups.EDI_SD_CO, atol=1e-3)
    assert_allclose(erasure_index(right, expected, variance + more), groups.EDI_SD_TS, atol=1e-3)


def test_preknowledge(sim):
    known, leaked = sim.read("sim_preknowledge"), np.tile(sim.items.compromised.to_numpy(bool), (200, 1))
    answers_root = likelihood_root(sim.scores, sim.binary, leaked)
    times_root = speed_gap(sim.seconds, sim.answers.items, sim.times, leaked).root
    assert_allclose(answers_root, known.L_S, atol=5e-3)
    assert_allclose(times_root, known.L_T, atol=1e-9)
    assert_allclose(joint_tail(known.L_S, known.L_T), known.L_ST_p, atol=1e-12)
    assert_allclose(joint_tail(known.L_S, known.L_T * np.nan), known.L_S_p, atol=1e-12)


def test_speed_misfit_and_divergence(sim):
    paced = pace(sim.seconds, sim.answers.items, sim.times)
    assert_allclose(paced.speed, sim.people.tau, atol=1e-9)
    assert_allclose(paced.misfit, sim.read("sim_personfit").L_T, atol=1e-9)
    assert_allclose(time_divergence(sim.seconds, sim.answers.items, sim.times), sim.read("sim_nonparametric").KL_T)


@pytest.mark.parametrize(("name", "rule"), [("NT10", {}), ("NT30", {"rapid_share": 0.3}), ("CT", {"rapid_seconds": 3})])
def test_rapid_guessing(sim, name, rule):
    model = fit_times(sim.seconds, sim.answers.items, 40, **rule)
    assert_allclose(model.rapid_below, sim.read("sim_rapid_items")[f"threshold_{name}"])
    assert_allclose((sim.seconds >= model.rapid_below).mean(axis=1), sim.read("sim_rapid_persons")[f"rte_{name}"])


@pytest.mark.parametrize("kind", ["R", "S"])
def test_shared_fast_answers(sim, kind):
    slope, intercept = (sim.items.filter(like=name).to_numpy() for name in ("slope", "intercept"))
    nominal = NominalModel(slope, intercept, np.ones((40, 4), bool), 0, 0, True)
    answers, curves = (sim.answers, nominal.chances) if kind == "R" else (sim.scores, sim.binary.option_chances)
    chances, known = chances_by_place(answers, sim.people[f"theta_{kind}"].to_numpy(), curves), sim.read("sim_pairs")
    residuals = pace(sim.seconds, answers.items, sim.times).residuals
    found = fast_matches(answers, chances, residuals, known.copier - 1, known.source - 1)
    assert_allclose(found.z, known[f"as_OMG_{kind}T"], atol=1e-9)
    assert_allclose(np.exp(found.log_tail()), known[f"as_GBT_{kind}T"], atol=1e-9)


def test_one_blank_leaves_every_statistic_defined(sim):
    options, seconds = sim.answers.options.copy(), sim.seconds.copy()
    blank = np.arange(40) == np.arange(200)[:, None] % 40
    options[blank], seconds[blank] = -1, np.nan
    answers, part = replace(sim.answers, options=options), np.tile(np.arange(40) < 10, (200, 1))
    scores = scored(answers)
    statistics = [
        *person_fit(scores, sim.binary, sim.people.theta_S.to_numpy()),
        *guttman_fit(answers, fit_shares_right(answers)),
        *excess_in_part(scores, sim.binary, part)[:4],
        likelihood_root(scores, sim.binary, part),
        *pace(seconds, answers.items, sim.times)[:4],
        *speed_gap(seconds, answers.items, sim.times, part),
        time_divergence(seconds, answers.items, sim.times),
    ]
    assert np.isfinite(statistics).all()
