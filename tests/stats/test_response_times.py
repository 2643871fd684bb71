from itertools import combinations

import numpy as np
import pytest
from tests.stats.made_up_answers import by_item, draw

from scoreaudit.stats.copying.fast_matches import fast_matches, pairs_within
from scoreaudit.stats.students.response_times import fit_times


def test_fit_recovers_the_items_despite_gaps_and_rapid_guesses():
    rng = np.random.default_rng(0)
    log_seconds, sd, speed = rng.normal(4, 0.4, 12), rng.uniform(0.3, 0.6, 12), rng.normal(0, 0.3, (4000, 1))
    items = rng.permuted(np.tile(np.arange(12), (4000, 1)), axis=1)[:, :8]
    seconds = np.exp(log_seconds[items] - speed + sd[items] * rng.normal(size=items.shape))
    seconds[(speed < 0) & (items < 3)] = np.nan  # only the quick reach these
    seconds[rng.random(items.shape) < 0.03] = 1
    model = fit_times(seconds, items, 12)
    assert model.log_seconds == pytest.approx(log_seconds, abs=0.05)
    assert model.precision**-0.5 == pytest.approx(sd, rel=0.08)


def test_every_pair_of_classmates_comes_once():
    bounds = np.array([0, 1, 4, 160, 161])
    pairs = [pair for batch in pairs_within(bounds) for pair in zip(*batch, strict=True)]
    assert pairs == [*combinations(range(1, 4), 2), *combinations(range(4, 160), 2)]


def test_fast_matches_follow_items_across_forms():
    drawn = draw(1, 12, places=20, forms=3, items=26, untidy=True)
    residuals = np.random.default_rng(1).normal(size=(12, 20))
    firsts, seconds = next(pairs_within(np.array([0, 12])))
    found = fast_matches(drawn.answers, drawn.chances, residuals, firsts, seconds)
    for pair, (first, second) in enumerate(zip(firsts, seconds, strict=True)):
        one, other = by_item(drawn.answers, first), by_item(drawn.answers, second)
        shared = [(*one[item], *other[item]) for item in one.keys() & other.keys()]
        fast = [a == b and max(residuals[first, here], residuals[second, there]) < 0 for here, a, there, b in shared]
        same = sum(drawn.chances[first, here] @ drawn.chances[second, there] for here, _, there, _ in shared)
        assert (found.compared[pair], found.matches[pair]) == (len(shared), sum(fast))
        assert found.expected[pair] == pytest.approx(same / 4)
