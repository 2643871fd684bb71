"""Each search against the likelihood ratio written out in full, on tests short enough to enumerate."""

from itertools import combinations, product

import numpy as np
import pytest

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.tampering.room_effects import RoomEffects, best_item_effects
from scoreaudit.stats.tampering.scattered import search_scattered
from scoreaudit.stats.tampering.search import (
    LARGEST_RATIO,
    RUN_FIXES,
    SHARE_WEIGHTS,
    SPREAD_FIXES,
    Rooms,
    search_blocks,
    search_runs,
    search_spreads,
    touched_shares,
)
from scoreaudit.stats.tampering.wrong_key import SLIP_CHANCE, search_wrong_keys

N_ITEMS = 8
SHEETS = np.array(list(product([False, True], repeat=N_ITEMS)))


def one_room(right, chances):
    """chances: of each answer given. Both nodes are the same."""
    surprise = np.array([1 / chances] * 2, np.float32)
    return Rooms(surprise, right, np.array([0, len(right)]), touched_shares(np.array([len(right)])))


def draw(seed, n_students=12):
    rng = np.random.default_rng(seed)
    easiness = rng.uniform(0.3, 0.8, N_ITEMS)
    right = rng.random((n_students, N_ITEMS)) < easiness
    right[: n_students // 2, 2:7] = True
    return right, easiness, one_room(right, np.where(right, easiness, 1 - easiness))


def by_enumeration(right, easiness, tamper):
    """Each student's ratio, from every sheet that they could have handed in. tamper: a sheet to its outcomes."""
    honest = dict(zip(map(tuple, SHEETS), np.where(SHEETS, easiness, 1 - easiness).prod(axis=1), strict=True))
    touched = dict.fromkeys(honest, 0.0)
    for sheet, chance in honest.items():
        outcomes = tamper(np.array(sheet))
        for outcome in outcomes:
            touched[tuple(outcome)] += chance / len(outcomes)
    return np.array([touched[tuple(sheet)] / honest[tuple(sheet)] for sheet in right])


def room_ratio(ratios, rooms):
    shares = rooms.shares[0][:, None]
    return SHARE_WEIGHTS @ (1 - shares + shares * np.minimum(ratios, LARGEST_RATIO)).prod(axis=1)


def put_right(sheet, places):
    return sheet | np.isin(np.arange(N_ITEMS), places)


def total(found, rooms):
    return np.exp(found.breadth[0]) * room_ratio(found.ratios[0], rooms)


@pytest.mark.parametrize(("seed", "n_students"), [(0, 12), (1, 12), (2, 150)])
def test_blocks(seed, n_students):
    right, easiness, rooms = draw(seed, n_students)
    windows = [range(start, start + length) for length in range(4, 9) for start in range(N_ITEMS - length + 1)]
    ratios = [room_ratio(by_enumeration(right, easiness, lambda s, w=w: [put_right(s, w)]), rooms) for w in windows]
    expected = np.average(ratios, weights=[1 / len(window) for window in windows])
    assert total(search_blocks(rooms), rooms) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("seed", range(2))
def test_runs(seed):
    right, easiness, rooms = draw(seed)

    def fix(start, fixes):
        return lambda sheet: [put_right(sheet, start + np.flatnonzero(~sheet[start:])[:fixes])]

    ratios = [room_ratio(by_enumeration(right, easiness, fix(*each)), rooms) for each in product(range(5), RUN_FIXES)]
    assert total(search_runs(rooms), rooms) == pytest.approx(np.mean(ratios), rel=1e-4)


def test_random_fixes():
    _, easiness, _ = draw(0)
    rooms = one_room(SHEETS, np.where(SHEETS, easiness, 1 - easiness))
    for fixes, found in zip(SPREAD_FIXES, search_spreads(rooms), strict=True):

        def fix(sheet, fixes=fixes):
            wrong = np.flatnonzero(~sheet)
            return [put_right(sheet, some) for some in combinations(wrong, min(fixes, len(wrong)))]

        np.testing.assert_allclose(found.ratios[0], by_enumeration(SHEETS, easiness, fix), rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_the_beam_finds_the_best_set_and_most_of_the_sum(seed):
    right, easiness, rooms = draw(seed, 30)

    def half_touched(items):
        return np.prod(0.5 + 0.5 * np.minimum((right[:, items] / easiness[items]).prod(axis=1), LARGEST_RATIO))

    by_size = [list(map(list, combinations(range(N_ITEMS), size))) for size in range(3, 9)]
    terms = {tuple(items): half_touched(items) / len(sets) / 8 for sets in by_size for items in sets}
    found = search_scattered(rooms, np.tile(np.arange(N_ITEMS), (30, 1)), (right.mean(axis=0) - easiness)[None])
    best = np.flatnonzero(found.cells[0])
    assert tuple(best) == max(terms, key=terms.get)
    assert 0.9 < np.exp(found.breadth[0]) * half_touched(best) / sum(terms.values()) <= 1.0001


@pytest.mark.parametrize("seed", range(3))
def test_wrong_keys(seed):
    rng = np.random.default_rng(seed)
    chances = np.array([0.55, 0.25, 0.2])
    options = rng.choice(3, (14, N_ITEMS), p=chances)
    options[:6, 1:7] = [0, 2, 0, 0, 1, 0]
    rooms, expected = one_room(options == 0, chances[options]), 0
    for length in range(5, 9):
        for start in range(N_ITEMS - length + 1):
            window = options[:, start : start + length]
            for string, count in zip(*np.unique(window, axis=0, return_counts=True), strict=True):
                if count >= 3 and 1 <= (string > 0).sum() <= 4:
                    prior = np.where(string == 0, 1 - SLIP_CHANCE, SLIP_CHANCE / 2).prod() / (4 * 11)
                    expected += prior * room_ratio((window == string).all(axis=1) / chances[string].prod(), rooms)
    found = search_wrong_keys(rooms, Answers.from_options(options, np.zeros(N_ITEMS, int)))
    assert total(found, rooms) == pytest.approx(expected, rel=1e-4)
    assert (found.ratios[0, :6] > 0).all()


@pytest.mark.parametrize("n_topics", [0, 3])
def test_item_effects_agree_with_a_full_solve(n_topics):
    rng = np.random.default_rng(0)
    effects = RoomEffects(0.2, rng.uniform(0.02, 0.1, 9), rng.normal(0, 0.2, (9, n_topics)), 0.05, 25.0, 1.0)
    score, information = rng.normal(size=(2, 9)), rng.uniform(0, 5, (2, 9))
    covariance = np.diag(effects.item_variance) + effects.topics @ effects.topics.T
    found = best_item_effects(score, information, effects, np.array([0, 25, 125]))
    for room, classes in enumerate([1, 4]):
        expected = np.linalg.solve(np.diag(information[room]) + np.linalg.inv(covariance / classes), score[room])
        np.testing.assert_allclose(found[room], expected, rtol=1e-5)
