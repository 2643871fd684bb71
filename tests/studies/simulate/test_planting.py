import numpy as np
import pytest

from scoreaudit.stats.answers import BLANK, NOT_PRESENTED
from scoreaudit.studies.simulate.planting import PLANTINGS, SCENARIOS, copied_places, copy_answers, teach_well


def all_wrong(seed):
    rng = np.random.default_rng(seed)
    key = rng.integers(4, size=44).astype(np.int8)
    return ((key + rng.integers(1, 4, (20, 44))) % 4).astype(np.int8), key, rng


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_scenario_does_what_its_name_says(name):
    pattern, count, _, percent = name.split("_")
    for seed in range(20):
        options, key, rng = all_wrong(seed)
        fixed = SCENARIOS[name](options, key, rng) == key
        touched = fixed[fixed.any(axis=1)]
        assert len(touched) == int(percent) // 5
        assert set(touched.sum(axis=1)) == {int(count) - 2 * (pattern == "slips")}
        assert (touched == touched[0]).all() == (pattern != "any")
        if pattern in ("next", "block", "slips"):
            assert np.ptp(np.flatnonzero(touched[0])) < int(count)


def test_slips_are_the_same_wrong_option_for_every_touched_student():
    _, key, rng = all_wrong(0)
    planted = SCENARIOS["slips_8_for_50"](np.full((20, 44), BLANK, np.int8), key, rng)
    [marks] = np.unique(planted[(planted >= 0).any(axis=1)], axis=0)
    assert ((marks >= 0) & (marks != key)).sum() == 2


@pytest.mark.parametrize("name", PLANTINGS)
@pytest.mark.parametrize("shape", [(1, 3), (2, 5), (30, 44)])
def test_planting_spares_its_input_and_items_not_presented(name, shape):
    rng = np.random.default_rng(1)
    options, keys = rng.integers(-3, 4, shape).astype(np.int8), rng.integers(4, size=shape)
    before = options.copy()
    planted = PLANTINGS[name](options, keys, rng)
    assert planted.dtype == np.int8 and planted.max() < 4
    assert (options == before).all()
    assert ((planted == NOT_PRESENTED) == (options == NOT_PRESENTED)).all()


def test_a_good_teacher_mends_the_easiest_items():
    options, key, rng = all_wrong(2)
    fixed = teach_well(options, key, rng, easiness=np.arange(44.0)) == key
    assert fixed.sum(axis=0).tolist() == [0] * 38 + [10] * 6


def test_a_copier_takes_a_fifth_to_three_fifths():
    rng, options = np.random.default_rng(3), np.repeat([[0], [1], [2]], 50, axis=1).astype(np.int8)
    copied = np.array([copy_answers(options, 0, 1, copied_places(50, rng)) for _ in range(300)])
    assert (copied[:, 1:] == options[1:]).all()
    assert (copied[:, 0].sum(axis=1).min(), copied[:, 0].sum(axis=1).max()) == (10, 30)
