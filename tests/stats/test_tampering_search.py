"""Each search against the likelihood ratio written out in full, on tests short enough to enumerate."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.tampering import chosen
from scoreaudit.stats.tampering.hypotheses import LARGEST_RATIO, NODES, SHARE_WEIGHTS, Rooms, written_over
from scoreaudit.stats.tampering.item_sets import MOST_ITEMS, any_set, cell_factors, listed_set, passage
from scoreaudit.stats.tampering.random_fixes import COUNTS, RandomFixes
from scoreaudit.stats.tampering.room_effects import ItemEffects, RoomEffects
from scoreaudit.stats.tampering.stretches import RUN_FIXES, own_blocks, search_blocks, search_runs
from scoreaudit.stats.tampering.wrong_key import SLIP_CHANCE, search_wrong_keys

N_ITEMS = 8
SHEETS = np.array(list(product([False, True], repeat=N_ITEMS)))


def room_of(answers, chances):
    """chances: of each answer given. All nodes are the same."""
    surprise = (1 / chances).astype(np.float32)
    return Rooms(answers, np.array([0, len(answers)]), np.dstack([surprise] * NODES), np.array([surprise] * 2))


def one_room(right, easiness):
    return room_of(Answers.from_options(~right, np.zeros(N_ITEMS, int)), np.where(right, easiness, 1 - easiness))


def draw(seed, n_students=12):
    rng = np.random.default_rng(seed)
    easiness = rng.uniform(0.3, 0.8, N_ITEMS)
    right = rng.random((n_students, N_ITEMS)) < easiness
    right[: n_students // 2, 2:7] = True
    return right, easiness, one_room(right, easiness)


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
    return np.exp(found.breadth[0]) * room_ratio(found.ratios[:, 0], rooms)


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


def test_own_blocks():
    easiness = draw(0)[1]
    windows = [range(start, start + length) for length in range(5, 9) for start in range(N_ITEMS - length + 1)]
    expected = by_enumeration(SHEETS, easiness, lambda sheet: [put_right(sheet, window) for window in windows])
    np.testing.assert_allclose(own_blocks(one_room(SHEETS, easiness)).ratios[:, 0], expected, rtol=1e-4)


def test_cells_written_over_by_chance():
    easiness, cells = draw(0)[1], np.arange(N_ITEMS) % 3 == 0
    outcomes = [np.flatnonzero(cells)[list(some)] for some in product([False, True], repeat=3)]
    expected = by_enumeration(SHEETS, easiness, lambda sheet: [put_right(sheet, some) for some in outcomes])
    found = written_over(one_room(SHEETS, easiness), 0.0, np.tile(cells, (len(SHEETS), 1)), 0.5)
    np.testing.assert_allclose(found.ratios[:, 0], expected, rtol=1e-4)


def all_sheets_fixed(easiness):
    return RandomFixes(one_room(SHEETS, easiness), np.full((len(SHEETS), NODES), 1 / NODES))


@pytest.mark.parametrize("fixes", [3, 6])
def test_random_fixes(fixes):
    def fix(sheet):
        wrong = np.flatnonzero(~sheet)
        return [put_right(sheet, some) for some in combinations(wrong, min(fixes, len(wrong)))]

    easiness = draw(0)[1]
    found = all_sheets_fixed(easiness).for_anyone(1.0 * np.equal(COUNTS, fixes))
    np.testing.assert_allclose(found.ratios[:, 0], by_enumeration(SHEETS, easiness, fix), rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("rules", [chosen.by_score(N_ITEMS, (3, 5), (0.2, 1.0)), chosen.to_a_cut(N_ITEMS, range(8))])
def test_choosing_by_this_tests_score_is_a_likelihood_ratio(rules):
    """Its mean over honest sheets is 1 under every rule, though a fix changes the score by which one is chosen."""
    easiness = draw(0)[1]
    fixes, honest = all_sheets_fixed(easiness), np.where(SHEETS, easiness, 1 - easiness).prod(axis=1)
    terms = rules.stays[fixes.n_wrong] + np.einsum("skr,sk->sr", rules.comes[fixes.n_wrong], fixes.usual)
    np.testing.assert_allclose(honest @ terms, 1, rtol=1e-4)
    assert terms.std(axis=0).max() > 0.5


def test_the_best_rule_and_the_sum_over_rules():
    rng, rules = np.random.default_rng(0), chosen.by_rank(np.eye(2))
    rank, ratios = rng.integers(chosen.RANKS + 1, size=70), rng.lognormal(-0.5, 1, (70, 2))
    each = (rules.stays[rank] + np.einsum("str,st->sr", rules.comes[rank], ratios)).prod(axis=0)
    who = chosen.choose(rules, rank, ratios, np.array([0, 70]))
    best = (who.untouched + (who.treatments * ratios).sum(axis=1)).prod()
    assert (best, best * np.exp(who.breadth[0])) == pytest.approx((each.max(), each.mean()), rel=1e-4)


def test_ranks_are_within_rooms_and_alike_for_ties():
    scores, room = np.array([5, 1, np.nan, 5, 3, 9, 7, np.nan]), np.array([0, 0, 0, 0, 0, 1, 1, 2])
    assert chosen.ranks_in_rooms(scores, room).tolist() == [15, 2, 20, 15, 7, 15, 5, 20]


@pytest.mark.parametrize("seed", range(3))
def test_the_climb_finds_the_best_set_and_most_of_the_sum(seed):
    right, easiness, rooms = draw(seed, 30)
    factors = cell_factors(rooms, 0.9, rooms.keyed)

    def half_touched(items):
        return np.prod(0.5 + 0.5 * factors[:, items].prod(axis=1), dtype=float)

    by_size = [list(map(list, combinations(range(N_ITEMS), size))) for size in range(1, 9)]
    terms = {tuple(items): half_touched(items) / len(sets) / MOST_ITEMS for sets in by_size for items in sets}
    breadth, sets = any_set(rooms, factors, 0.5, (right.mean(axis=0) - easiness)[None], 3)
    best = np.flatnonzero(sets[0])
    assert tuple(best) == max(terms, key=terms.get)
    assert np.exp(breadth[0]) * half_touched(best) == pytest.approx(sum(terms.values()), rel=0.3)


def test_items_that_a_room_never_met_change_no_set():
    right, easiness, rooms = draw(0, 30)
    factors, excess = cell_factors(rooms, 0.88, rooms.keyed), (right.mean(axis=0) - easiness)[None]
    breadth, sets = any_set(rooms, factors, 0.5, excess, 5)
    padded_breadth, padded = any_set(rooms, factors, 0.5, np.pad(excess, ((0, 0), (0, 20)), constant_values=-np.inf), 5)
    assert padded_breadth == pytest.approx(breadth)
    assert np.flatnonzero(padded).tolist() == np.flatnonzero(sets).tolist()


def test_topics_and_passages():
    log_ratios, topics = np.array([[-1, -2, 3, 1, 2, -4, 1, -3.0]]), np.arange(N_ITEMS) % 2 == [[0], [1]]
    breadth, sets = listed_set(log_ratios, topics)
    assert sets.tolist() == [topics[0].tolist()]
    assert breadth[0] + 5 == pytest.approx(np.log((np.exp(5) + np.exp(-8)) / 2))
    assert np.flatnonzero(passage(draw(0)[2], log_ratios)[1]).tolist() == [2, 3, 4]


@pytest.mark.parametrize("seed", range(3))
def test_wrong_keys(seed):
    rng = np.random.default_rng(seed)
    chances = np.array([0.55, 0.25, 0.2])
    options = rng.choice(3, (14, N_ITEMS), p=chances)
    options[:6, 1:7] = [0, 2, 0, 0, 1, 0]
    rooms, expected = room_of(Answers.from_options(options, np.zeros(N_ITEMS, int)), chances[options]), 0
    for length in range(5, 9):
        for start in range(N_ITEMS - length + 1):
            window = options[:, start : start + length]
            for string, count in zip(*np.unique(window, axis=0, return_counts=True), strict=True):
                if count >= 3 and 1 <= (string > 0).sum() <= 4:
                    prior = np.where(string == 0, 1 - SLIP_CHANCE, SLIP_CHANCE / 2).prod() / (4 * 11)
                    expected += prior * room_ratio((window == string).all(axis=1) / chances[string].prod(), rooms)
    found = search_wrong_keys(rooms)
    assert total(found, rooms) == pytest.approx(expected, rel=1e-4)
    assert (found.ratios[:6, 0] > 0).all()


def test_each_form_has_its_own_wrong_key():
    chances = np.array([0.55, 0.25, 0.2])
    options = np.random.default_rng(0).choice(3, (24, N_ITEMS), p=chances)
    options[0:12:2, 1:7], options[1:12:2, 1:7] = [0, 2, 0, 0, 1, 0], [0, 1, 0, 0, 2, 0]
    forms = {"form": np.arange(24) % 2, "form_items": np.array([range(8), range(7, -1, -1)]), "form_lengths": [8, 8]}
    answers = replace(Answers.from_options(options, np.zeros(N_ITEMS, int)), **forms)
    assert np.flatnonzero(search_wrong_keys(room_of(answers, chances[options])).ratios[:, 0]).tolist() == [*range(12)]


@pytest.mark.parametrize("n_topics", [0, 3])
def test_item_effects_agree_with_a_full_solve(n_topics):
    rng = np.random.default_rng(0)
    effects = RoomEffects(0.2, rng.uniform(0.02, 0.1, 9), rng.normal(0, 0.2, (9, n_topics)), 0.05, 25.0, 1.0)
    score, information = rng.normal(size=(2, 9)), rng.uniform(0, 5, (2, 9))
    covariance = np.diag(effects.item_variance) + effects.topics @ effects.topics.T
    found = ItemEffects(information, effects, np.array([0, 25, 125]))
    for room, classes in enumerate([1, 4]):
        expected = np.linalg.solve(np.diag(information[room]) + np.linalg.inv(covariance / classes), score[room])
        np.testing.assert_allclose(found.best(score)[room], expected, rtol=1e-5)
        noise, seen = np.diag(1 / information[room]), score[room] / information[room]
        with_effects, without = (
            multivariate_normal.logpdf(seen, cov=noise + each) for each in (covariance / classes, 0)
        )
        assert found.log_marginal(score)[room] == pytest.approx(with_effects - without, rel=1e-4)
