import numpy as np
import pytest

from scoreaudit.stats.groups.ordinary_spread import against_ordinary, share_as_high


@pytest.mark.parametrize("outliers", [0, 0.1])
def test_the_bulk_is_recovered(outliers):
    rng = np.random.default_rng(0)
    size, level = rng.integers(5, 200, 5000), rng.normal(size=5000)
    sd = np.sqrt(0.04 + 2 / size)
    values = 1 + 0.5 * level + sd * (rng.normal(size=5000) + 6 * (rng.random(5000) < outliers))
    found = against_ordinary(values, 1 / size, [level], [1 / size], 40)
    assert found.sd == pytest.approx(sd, rel=0.08)
    assert found.expected == pytest.approx(1 + 0.5 * level, abs=0.03)


def test_few_groups_keep_their_false_alarm_rate_and_too_few_get_no_p_value():
    rng, noise = np.random.default_rng(1), np.full(20, 0.1)
    p_values = [against_ordinary(rng.normal(size=20), noise, [], [], 40).p_value for _ in range(400)]
    assert np.mean(np.less(p_values, 0.01)) < 0.013
    assert np.mean(np.less(p_values, 0.001)) < 0.002
    assert np.isnan(against_ordinary(np.append(np.arange(19), np.nan), noise, [], [], 40)).all()


def test_share_as_high_counts_ties_and_skips_unknowns():
    shares = share_as_high(np.array([2, 3, np.nan]), np.array([1, 2, 2, 3, np.nan]))
    np.testing.assert_equal(shares, [0.75, 0.25, np.nan])
