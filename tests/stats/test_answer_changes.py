from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from scoreaudit.stats.tampering import answer_changes as changes
from scoreaudit.stats.tampering.answer_changes import (
    Counts,
    change_scores,
    fit_honest_changes,
    state_rule,
    tampering_evidence,
)


def honest_counts(seed, rooms=1500, size=25, rate=0.4, rate_sd=0.4):
    rng, room = np.random.default_rng(seed), np.repeat(np.arange(rooms), size)
    readiness = rate * rng.lognormal(0, rate_sd, rooms)[room] * rng.gamma(2, 0.5, len(room))
    return Counts(rng.poisson(readiness), 1.0 * rng.poisson(readiness), rng.normal(size=len(room)), room)


def with_added(counts, cells, added):
    return counts._replace(wrong_to_right=counts.wrong_to_right + added * cells)


@pytest.fixture(scope="module")
def model():
    return fit_honest_changes(honest_counts(0))


def test_score_is_the_likelihood_ratio_of_the_stated_model(model):
    counts = Counts(np.array([0, 4, 3, 1]), np.array([1.0, 0, 2, 0]), np.array([-2, 0, 0.4, 2]), np.zeros(4, int))
    to_right_means, other_means = model.means[:, model.groups(counts)]

    def honest(student, to_right):
        up, other = to_right_means[student] * np.exp(changes.LEANS), other_means[student]
        total, mean = to_right + counts.others[student], (up + other) * np.exp(changes.RATES)
        usual = stats.nbinom.pmf(total, model.shape, model.shape / (model.shape + mean))
        usual *= stats.binom.pmf(to_right, total, up / (up + other))
        slipped = stats.geom.pmf(to_right + 1, 1 / 9) * stats.geom.pmf(counts.others[student] + 1, 1 / 4)
        return 0.995 * usual + 0.005 * slipped

    def room(share, added):
        logs = changes._log_prior(model.rate_sd, model.lean_sd)
        for student, seen in enumerate(counts.wrong_to_right):
            touched = sum(stats.poisson.pmf(more, added) * honest(student, seen - more) for more in range(seen + 1))
            logs = logs + np.log((1 - share) * honest(student, seen) + share * touched)
        return logsumexp(logs)

    tampered = [room(*each) for each in product(changes.TOUCHED_SHARES, changes.ADDED_CHANGES)]
    assert change_scores(counts, model)[0] == pytest.approx(logsumexp(tampered, b=1 / 9) - room(0, 1), abs=1e-5)


def test_a_tenth_of_rooms_cheating_does_not_drag_the_fit(model):
    counts = honest_counts(0)
    dragged = fit_honest_changes(with_added(counts, (counts.room % 10 == 0) & (counts.score > 0), 4))
    assert dragged.means[0, :5] == pytest.approx(0.4 * np.exp(0.08), rel=0.1)
    assert (dragged.shape, model.shape) == (2, 2)
    assert dragged.rate_sd == pytest.approx(0.35, abs=0.1)


@pytest.mark.parametrize("kind", [{}, {"rate": 2, "rate_sd": 0.7}, {"rooms": 150, "size": 300, "rate": 1}])
@pytest.mark.parametrize("others_known", [True, False])
def test_honest_rooms_keep_to_the_bound_of_a_likelihood_ratio(kind, others_known):
    counts = honest_counts(1, **{"rooms": 600} | kind)
    counts = counts if others_known else counts._replace(others=counts.others * np.nan)
    assert (change_scores(counts, fit_honest_changes(counts)) > np.log(100)).mean() <= 0.01


def test_neither_one_sheet_nor_a_room_that_checks_its_work_is_evidence(model):
    counts = honest_counts(2, rooms=50)
    for added in (6, 15, 60):
        assert np.median(change_scores(with_added(counts, np.arange(1250) % 25 == 0, added), model)) < 0
    assert np.median(change_scores(honest_counts(2, rooms=50, rate=1.6), model)) < 0
    assert np.median(change_scores(with_added(counts, np.arange(1250) % 25 < 8, 5), model)) > 8


def test_no_erasures_cannot_clear_a_room_and_unknown_ones_count_as_ordinary():
    evidence = tampering_evidence(np.array([-50, 0, 1000, np.nan]))
    assert evidence == pytest.approx([np.log(0.3), 0, 1000 + np.log(0.7), np.log(0.65)])


def test_state_rule():
    counts = honest_counts(3, rooms=20).wrong_to_right.reshape(20, 25)
    mean, z = state_rule(counts.sum(axis=1), (counts**2).sum(axis=1), np.full(20, 25))
    assert mean == pytest.approx(counts.mean())
    assert z == pytest.approx((counts.mean(axis=1) - counts.mean()) / (counts.std(ddof=1) / 5))
