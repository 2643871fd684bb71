"""The weighing of a hypothesis, against integration on fine grids."""

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm, t

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.irt import fit_binary
from scoreaudit.stats.irt.options import fit_distractors
from scoreaudit.stats.irt.posterior import posterior, scored
from scoreaudit.stats.tampering.honest_rooms import fit_honest_rooms
from scoreaudit.stats.tampering.hypotheses import SHARE_WEIGHTS, written_over
from scoreaudit.stats.tampering.room_effects import RoomEffects
from scoreaudit.stats.tampering.room_shifts import TAIL_DEGREES, Abilities, room_shifts
from scoreaudit.stats.tampering.scales import Scales

N_ITEMS, N_STUDENTS, SHIFT_SD = 30, 24, 0.3
ABILITIES, SHIFTS = np.linspace(-6, 6, 241), np.linspace(-2.5, 2.5, 101)
BLOCK = np.arange(N_ITEMS) < 7


def room_with_a_block(seed):
    """Two options, and next to no item effects, leave ability and the shift as the only unknowns."""
    rng = np.random.default_rng(seed)
    right = rng.logistic(size=(2000, N_ITEMS)) < 1.3 * rng.normal(size=(2000, 1)) + rng.normal(0, 1, N_ITEMS)
    everyone = Answers.from_options(~right, np.zeros(N_ITEMS, int))
    binary = fit_binary(everyone, "2pl")
    right[: N_STUDENTS // 2, BLOCK] = True
    answers = Answers.from_options(~right[:N_STUDENTS], np.zeros(N_ITEMS, int))
    after = posterior(scored(answers), binary.log_chances())
    abilities = Abilities(np.zeros(N_STUDENTS), np.ones(N_STUDENTS), after.mean, after.sd)
    effects = RoomEffects(SHIFT_SD, np.full(N_ITEMS, 1e-9), np.zeros((N_ITEMS, 0)), 0.01, 25.0, 0.0)
    bounds = np.array([0, N_STUDENTS])
    return Scales(fit_honest_rooms(answers, bounds, abilities, binary, fit_distractors(everyone, binary), effects))


def marginals(scales, items, lead=0):
    """The chance of each student's answers to these items, at each shift. Returns (students, shifts)."""
    chances, right = scales.honest.binary.chances(ABILITIES)[:, items], scales.rooms.answers.right[:, items]
    likelihood = np.exp(right @ np.log(chances).T + ~right @ np.log1p(-chances).T)
    return likelihood @ norm.pdf(ABILITIES[:, None], SHIFTS + lead, np.sqrt(1 - SHIFT_SD**2))


def log_ratio(scales, if_touched):
    honest = marginals(scales, slice(None))
    prior = t.logpdf(SHIFTS, TAIL_DEGREES, scale=SHIFT_SD * np.sqrt(1 - 2 / TAIL_DEGREES))
    rooms = [np.log((1 - share) * honest + share * if_touched).sum(axis=0) for share in scales.rooms.shares[0]]
    return logsumexp(rooms + prior, b=np.array(SHARE_WEIGHTS)[:, None]) - logsumexp(np.log(honest).sum(axis=0) + prior)


@pytest.mark.parametrize("seed", range(3))
def test_a_block_and_an_abler_group(seed):
    scales = room_with_a_block(seed)
    holds_block = scales.rooms.answers.right[:, BLOCK].all(axis=1, keepdims=True)
    found = written_over(scales.rooms, 0.0, np.tile(BLOCK, (N_STUDENTS, 1)))
    expected = log_ratio(scales, holds_block * marginals(scales, ~BLOCK))
    assert expected > 5
    assert scales.weigh(found).log_ratio[0] == pytest.approx(expected, abs=0.1)
    expected = log_ratio(scales, marginals(scales, slice(None), lead=1))
    assert scales.over_shares(scales.abler(1)).log_ratio[0] == pytest.approx(expected, abs=0.1)


def test_answers_that_fit_no_ability_leave_the_shift_finite():
    """A posterior can be wider than the prior, or crushed against the end of the grid."""
    abilities = Abilities(np.zeros(6), np.ones(6), np.array([-2, -2, -2, 6, 6, 6.0]), np.array([1.3] * 3 + [0] * 3))
    shifts = room_shifts(abilities, np.array([0, 3, 6]), 0.9)
    assert all(np.isfinite(values).all() for values in shifts)
    assert np.abs(shifts.mean).max() < 10
    assert shifts.sd.min() > 0
