import numpy as np
import pytest
from scipy.stats import false_discovery_control

from scoreaudit.stats.calibration import count_pair_scores, pair_p_values, q_values, room_p_values, would_be_flagged


def honest_rooms(rng, n, slope=1.0):
    sizes, achievement = rng.integers(8, 35, n).astype(float), rng.normal(size=n)
    return rng.gumbel(-2, 1 / slope, n), sizes, achievement


@pytest.mark.parametrize("slope", [0.6, 1.0, 1.5])
def test_honest_p_values_are_uniform_or_cautious_whatever_the_tail(slope):
    rng = np.random.default_rng(0)
    p = np.concatenate([room_p_values(*honest_rooms(rng, 2000, slope)) for _ in range(50)])
    assert (p < 0.5).mean() == pytest.approx(0.5, abs=0.02)
    assert (p < 0.01).mean() == pytest.approx(0.01, rel=0.35)
    assert (p < 0.001).mean() < 0.0018


def test_false_alarms_stay_level_where_the_score_leans_with_size_and_achievement():
    scores, sizes, achievement = honest_rooms(np.random.default_rng(1), 100_000)
    is_alarm = room_p_values(scores + np.log(sizes) + 0.4 * achievement, sizes, achievement) < 0.01
    for trait in (sizes, achievement):
        rates = [is_alarm[fifth].mean() for fifth in np.array_split(np.argsort(trait), 5)]
        assert max(rates) < 1.5 * min(rates)


@pytest.mark.parametrize("cheating", [0.05, 0.3])
def test_cheaters_barely_drag_the_null(cheating):
    rng = np.random.default_rng(2)
    scores, sizes, achievement = honest_rooms(rng, 20_000)
    cheats = rng.random(20_000) < cheating
    p = room_p_values(scores + cheats * rng.exponential(20, 20_000), sizes, achievement)
    assert 0.3 * 0.01 < (p[~cheats] < 0.01).mean() < 1.3 * 0.01
    assert (q_values(p, len(p))[cheats] < 0.05).mean() > 0.6


def test_identical_scores_flag_nobody():
    assert room_p_values(np.zeros(40), np.full(40, 20.0), np.zeros(40)).min() > 0.05


def test_q_values_of_the_smallest_are_those_of_the_whole():
    rng = np.random.default_rng(3)
    p = np.sort(np.append(rng.random(5000), rng.random(60) * 1e-5))
    whole = false_discovery_control(p)
    found = q_values(np.append(p[:200], np.nan), len(p))
    np.testing.assert_allclose(found[:60], whole[:60])
    assert (found[:200] >= whole[:200] - 1e-12).all()
    assert np.isnan(found[-1])


def test_far_p_values_keep_their_order_but_claim_no_great_odds():
    scores, sizes, achievement = honest_rooms(np.random.default_rng(5), 2000)
    scores[:3], sizes[:3], achievement[:3] = (20, 50, 100), 20, 0
    p = room_p_values(scores, sizes, achievement)[:3]
    assert 1e-5 > p[0] > p[1] > p[2] > 1e-10


def test_a_slight_ratio_gets_no_small_p_value_however_light_the_tail():
    scores, sizes, achievement = honest_rooms(np.random.default_rng(5), 2000, slope=5)
    scores[0] = 1
    assert room_p_values(scores, sizes, achievement)[0] == pytest.approx(0.003)


def test_a_further_room_would_be_flagged_as_if_it_were_among_the_rest():
    rng = np.random.default_rng(6)
    p, further = np.append(rng.random(2000), rng.random(30) * 1e-4), 10 ** rng.uniform(-5, -1, 50)
    expected = [false_discovery_control(np.append(each, p))[0] <= 0.05 for each in further]
    assert would_be_flagged(further, p, len(p), 0.05).tolist() == expected
    assert 0 < sum(expected) < 50


def test_a_small_test_does_not_lower_the_bar_for_its_first_flag():
    p = np.linspace(0.001, 1, 40)
    assert false_discovery_control(p)[0] < 0.05 < q_values(p, 40)[0]
    assert (q_values(np.append(1e-7, p), 41)[:2] < 0.05).all()


@pytest.mark.parametrize("slope", [0.7, 1.0, 1.4])
def test_pair_p_values_follow_or_exceed_the_true_tail(slope):
    scores = np.random.default_rng(4).exponential(1 / slope, 400_000) - 3
    at = np.array([-2.0, 0, 5, 12])
    ratios = pair_p_values(at, count_pair_scores(scores)) / np.exp(-slope * (at + 3))
    assert ratios[0] == pytest.approx(1, abs=0.03)
    assert ratios.min() > 0.8
