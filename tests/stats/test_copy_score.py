from itertools import pairwise, permutations

import numpy as np
import pytest

from scoreaudit.stats.answers import BLANK, Answers
from scoreaudit.stats.copying import score as copy_score
from scoreaudit.stats.copying.score import (
    CARELESS,
    COPIED_SHARES,
    RUN_PRIOR,
    SLIP_IN_RUN,
    TYPICAL_RUN_SHARE,
    copy_scores,
)


def written_out(answers, chances, copier, source):
    theirs = dict(zip(answers.items[source], answers.options[source], strict=True))
    answered = np.flatnonzero(answers.options[copier] >= 0)
    given = np.array([theirs.get(item, BLANK) for item in answers.items[copier, answered]])
    if not (given >= 0).any():
        return None
    ends, ratios = 1 / (TYPICAL_RUN_SHARE * answers.options.shape[1]), []
    for node in chances[:, copier, answered]:
        if_copied = np.where(
            given < 0, 1, (given == answers.options[copier, answered]) / ((1 - CARELESS) * node + CARELESS / 4)
        )
        scattered = np.mean([np.prod(1 - share + share * if_copied) for share in COPIED_SHARES])
        in_run, n = SLIP_IN_RUN + (1 - SLIP_IN_RUN) * if_copied, len(answered)
        run = sum(
            in_run[start:stop].prod() * (1 - ends) ** (stop - start - 1) * (ends if stop < n else 1) / n
            for start in range(n)
            for stop in range(start + 1, n + 1)
        )
        ratios.append((1 - RUN_PRIOR) * scattered + RUN_PRIOR * run)
    return np.log(np.mean(ratios))


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_the_ratio_written_out_across_forms(seed, monkeypatch):
    monkeypatch.setattr(copy_score, "PAIRS_AT_ONCE", 20)
    rng = np.random.default_rng(seed)
    options = rng.choice([0, 1, 2, 3, BLANK], (22, 10), p=[0.5, 0.2, 0.1, 0.1, 0.1]).astype(np.int8)
    form_items = np.array([range(10), rng.permutation(13)[:10], range(13, 23)])
    key = np.eye(4, dtype=bool)[[0] * 23]
    answers = Answers(options, rng.integers(0, 3, 22), form_items, np.full(3, 10), key, np.full(23, 4))
    chances, bounds = rng.uniform(0.05, 0.9, (2, 22, 10)).astype(np.float32), np.array([0, 1, 12, 15, 22])
    found = {}
    for pairs in copy_scores(answers, chances, bounds):
        for first, second, forward, backward in zip(*pairs, strict=True):
            found[first, second], found[second, first] = forward, backward
    rooms = [range(start, stop) for start, stop in pairwise(bounds)]
    expected = {pair: written_out(answers, chances, *pair) for room in rooms for pair in permutations(room, 2)}
    assert found == pytest.approx({pair: score for pair, score in expected.items() if score is not None}, abs=1e-4)


def test_honest_pairs_have_a_mean_ratio_of_one():
    rng = np.random.default_rng(0)
    chances = np.array([0.55, 0.2, 0.15, 0.1])
    options = rng.choice(4, (8000, 6), p=(1 - CARELESS) * chances + CARELESS / 4)
    answers = Answers.from_options(options, np.zeros(6, int))
    (pairs,) = copy_scores(answers, np.array([chances[options]] * 2, np.float32), np.arange(0, 8001, 40))
    assert np.exp(pairs.either_copied).mean() == pytest.approx(1, abs=0.05)
