import numpy as np
import pytest
from scipy.stats import linregress

from scoreaudit.stats.paper import prevalence


def paper(answers, score, unit):
    terms = prevalence.paper_terms(answers > 0.9, score > 0.9, prevalence.in_middle(answers), unit)
    return prevalence.paper_estimate(terms.sum(axis=0))


def ranks(rng, n, cheating):
    answers, score = rng.random((2, n))
    cheats = rng.random(n) < cheating
    return np.where(cheats, 0.99, answers), np.where(cheats, 0.99, score)


def test_one_subject_gives_the_papers_formula():
    answers, score = ranks(np.random.default_rng(0), 5000, 0.03)
    high, middle = answers > 0.9, (answers >= 0.5) & (answers <= 0.75)
    expected = (high & (score > 0.9)).mean() - high.mean() * (score[middle] > 0.9).mean()
    assert paper(answers, score, np.arange(5000)) == pytest.approx(expected)


def test_the_linear_projection_is_least_squares():
    answers, score = ranks(np.random.default_rng(1), 5000, 0.03)
    middle, high = prevalence.in_middle(answers), answers > 0.9
    line = linregress(answers[middle], score[middle] > 0.9)
    expected = ((score > 0.9) - line.intercept - line.slope * answers)[high].sum() / 5000
    sums = prevalence.linear_terms(answers, high, score > 0.9).sum(axis=0)
    assert prevalence.linear_estimate(sums) == pytest.approx(expected)


def test_a_room_that_cheats_in_two_subjects_counts_once():
    answers, score = ranks(np.random.default_rng(2), 5000, 0.03)
    twice = paper(np.repeat(answers, 2), np.repeat(score, 2), np.repeat(np.arange(5000), 2))
    assert twice == pytest.approx(paper(answers, score, np.arange(5000)))


def test_rooms_that_cheat_in_different_subjects_add_up():
    answers, score = ranks(np.random.default_rng(3), 400_000, 0.01)
    assert paper(answers, score, np.arange(400_000) // 2) == pytest.approx(2 * 0.009, abs=0.001)


def test_a_good_year_in_every_subject_is_not_cheating():
    rng = np.random.default_rng(4)
    answers = np.repeat(rng.random(200_000), 3) * 0.8 + 0.3 * rng.random(600_000)
    score = np.repeat(rng.random(200_000), 3)
    assert paper(answers, score, np.arange(600_000) // 3) == pytest.approx(0, abs=0.002)


@pytest.mark.parametrize(("share", "shape"), [(0, 0.05), (0.045, 0.05), (0.045, 0.1), (0.2, 0.01)])
def test_the_mixture_recovers_the_share_of_a_beta_uniform_mixture(share, shape):
    rng = np.random.default_rng(5)
    p_values = rng.random(500_000) ** np.where(rng.random(500_000) < share, 1 / shape, 1)
    assert prevalence.mixture_estimate(prevalence.mixture_terms(p_values).sum(axis=0)) == pytest.approx(
        share, abs=0.002
    )


def test_the_smallest_p_of_honest_subjects_is_uniform():
    smallest = prevalence.smallest_p(np.random.default_rng(6).random(300_000), np.arange(300_000) // 3)
    assert (smallest < 0.05).mean() == pytest.approx(0.05, abs=0.003)


def test_p_values_that_are_a_little_too_small_are_not_tampering():
    p_values = np.random.default_rng(7).random(500_000) / 1.5
    assert prevalence.mixture_estimate(prevalence.mixture_terms(p_values).sum(axis=0)) < 0.001
