import numpy as np
import pytest
from scipy.special import comb

from scoreaudit.stats.faults import misreadings as kernel
from scoreaudit.stats.faults.repeats import log_variety, repeated_sheets
from scoreaudit.stats.faults.score_codes import score_codes
from scoreaudit.stats.faults.wrong_keys import key_fit


@pytest.mark.parametrize("seed", range(3))
def test_log_ratios_against_their_definition(seed):
    rng, width = np.random.default_rng(seed), 15
    marks, weights = rng.integers(-1, 4, width).astype(np.int8), rng.normal(size=(3, width, 4))

    def fit(form, start=0, shift=0):
        places = [place for place in range(start, width) if marks[place] >= 0 and 0 <= place + shift < width]
        return sum(weights[form, place + shift, marks[place]] for place in places)

    ratios = np.empty(4 * width + 1)
    kernel._log_ratios(marks, 1, weights, np.arange(3), np.array(kernel.SHIFTS), np.empty(width + 1), ratios)
    starts = range(width - kernel.SHORTEST_STRETCH + 1)
    expected = [[fit(1, start, shift) - max(fit(1, start), 0) for start in starts] for shift in kernel.SHIFTS]
    np.testing.assert_allclose(ratios[:-1].reshape(4, width)[:, starts] + kernel.HANDICAP, expected, atol=1e-12)
    assert ratios[-1] + kernel.HANDICAP == pytest.approx(max(fit(0), fit(2)) - max(fit(1), 0))


@pytest.mark.parametrize("room_size", [5, 30, 1000])
def test_rooms_that_guess_or_fill_in_are_not_misread(room_size):
    rng = np.random.default_rng(room_size)
    letters = np.where(rng.random((9000, 40)) < 0.5, rng.integers(4, size=40), rng.integers(4, size=(9000, 40)))
    letters[:2000], letters[2000:3000, 20:] = rng.integers(4, size=(2000, 40)), 2
    letters, form = letters.astype(np.int8), np.zeros(9000, np.int32)
    counts = kernel.mark_counts(letters, form, 1, 4)
    np.testing.assert_array_equal(counts[0], (letters[:, :, None] == np.arange(4)).sum(axis=0))
    assert not kernel.misreadings(letters, form, np.arange(0, 9001, room_size), counts).is_misread.any()


def test_answers_by_chance_are_not_blamed_on_the_key():
    rng = np.random.default_rng(0)
    fit = key_fit(rng.multinomial(40, [0.25] * 4, 30), np.eye(4, dtype=bool)[rng.integers(4, size=30)], np.full(30, 4))
    assert fit.is_by_chance and not fit.is_wrong


def test_twins_count_only_in_numbers_and_between_the_same_rooms():
    assert log_variety(np.array([3]), 40, False) == pytest.approx(np.log(comb(40, 3)) / 2)
    string, room = np.arange(200), np.arange(200) // 20
    string[20:24] = string[:4]  # four from one room in another
    string[40:43] = string[43:46]  # three pairs in a room
    string[[60, 80, 100, 120]] = string[140:144]  # from one room, but in four
    string[160:180] = 160  # one sheet for all
    assert list(np.flatnonzero(repeated_sheets(string, np.full(200, 20.0), room))) == [*range(4), *range(20, 24)]
    assert not repeated_sheets(string, np.full(200, 3.0), room).any()


@pytest.mark.parametrize(
    ("others", "codes"),
    [([9999] * 400, [9999]), ([0, 999], [0, 999]), ([-1, 4321], [-1, 4321]), ([100, 700], []), ([np.nan], [])],
)
def test_score_codes_but_not_the_ends_of_a_scale(others, codes):
    scores = np.random.default_rng(0).normal(400, 50, 1000).round()
    assert list(score_codes(np.append(scores, others))) == codes
    assert not len(score_codes(np.random.default_rng(0).binomial(10, 0.3, 300) * 1.0))
