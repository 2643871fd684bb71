from itertools import pairwise, permutations
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit, logit, softmax
from scipy.stats import nbinom

from scoreaudit.stats.answers import BLANK, Answers
from scoreaudit.stats.copying import score as copy_score
from scoreaudit.stats.copying.ability_nodes import LEVELS, NODES, AbilityNodes, ability_nodes
from scoreaudit.stats.copying.score import (
    CARELESS,
    COPIED_SHARES,
    FEW_PRIOR,
    RUN_PRIOR,
    SLIP_IN_RUN,
    TYPICAL_RUN_SHARE,
    copy_scores,
)


def written_out(answers, nodes, copier, source):
    theirs = dict(zip(answers.items[source], answers.options[source], strict=True))
    answered = np.flatnonzero(answers.options[copier] >= 0)
    given = np.array([theirs.get(item, BLANK) for item in answers.items[copier, answered]])
    if not (given >= 0).any():
        return None
    ends, n = 3 / (TYPICAL_RUN_SHARE * answers.options.shape[1]), len(answered)
    # A run's length is 3 more than a negative binomial, unless the test ends during its last stage.
    runs = {
        (start, stop): nbinom.pmf(stop - start - 3, 3, ends) / (ends if stop == n else 1)
        for start in range(n)
        for stop in range(start + 3, n + 1)
    }
    alone = copied = 0
    for chances, log_prior in zip(nodes.chances[:, copier, answered], nodes.log_prior[:, copier], strict=True):
        own = (1 - CARELESS) * chances.astype(float) + CARELESS / 4
        if_copied = np.where(given < 0, own, given == answers.options[copier, answered])
        few, many = (np.prod((1 - share) * own + share * if_copied) for share in COPIED_SHARES)
        in_run = SLIP_IN_RUN * own + (1 - SLIP_IN_RUN) * if_copied
        run = np.average([np.r_[own[:a], in_run[a:b], own[b:]].prod() for a, b in runs], weights=list(runs.values()))
        copied += np.exp(log_prior) * ((1 - RUN_PRIOR) * (FEW_PRIOR * few + (1 - FEW_PRIOR) * many) + RUN_PRIOR * run)
        alone += np.exp(log_prior) * own.prod()
    return np.log(copied / alone)


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_the_ratio_written_out_across_forms(seed, monkeypatch):
    monkeypatch.setattr(copy_score, "PAIRS_AT_ONCE", 20)
    rng = np.random.default_rng(seed)
    options = rng.choice([0, 1, 2, 3, BLANK], (22, 16), p=[0.5, 0.2, 0.1, 0.1, 0.1]).astype(np.int8)
    form_items = np.array([range(16), rng.permutation(19)[:16], range(19, 35)])
    key = np.eye(4, dtype=bool)[[0] * 35]
    answers = Answers(options, rng.integers(0, 3, 22), form_items, np.full(3, 16), key, np.full(35, 4))
    nodes = AbilityNodes(rng.uniform(0.05, 0.9, (3, 22, 16)).astype(np.float32), rng.normal(size=(3, 22)))
    bounds = np.array([0, 1, 12, 15, 22])
    found = {}
    for pairs in copy_scores(answers, nodes, bounds):
        for first, second, forward, backward in zip(*pairs, strict=True):
            found[first, second], found[second, first] = forward, backward
    rooms = [range(start, stop) for start, stop in pairwise(bounds)]
    expected = {pair: written_out(answers, nodes, *pair) for room in rooms for pair in permutations(room, 2)}
    assert found == pytest.approx({pair: score for pair, score in expected.items() if score is not None}, abs=1e-4)


@pytest.mark.parametrize("n_items", [2, 6])
def test_honest_pairs_of_unknown_ability_have_a_mean_ratio_of_one(n_items):
    rng = np.random.default_rng(0)
    chances = np.array([[0.35, 0.3, 0.2, 0.15], [0.8, 0.1, 0.05, 0.05]])
    weak, strong = (rng.choice(4, (8000, n_items), p=(1 - CARELESS) * each + CARELESS / 4) for each in chances)
    options = np.where(rng.random((8000, 1)) < 0.5, weak, strong)
    answers = Answers.from_options(options, np.zeros(n_items, int))
    nodes = AbilityNodes(chances[:, options].astype(np.float32), np.zeros((2, 8000)))
    (pairs,) = copy_scores(answers, nodes, np.arange(0, 8001, 40))
    assert np.exp(pairs.either_copied).mean() == pytest.approx(1, abs=0.05)


def test_the_nodes_keep_the_rooms_effect_and_forget_the_students_own_sheet():
    def normal(precision, weighted):
        return {"mean": np.array([weighted / precision]), "sd": np.array([precision**-0.5])}

    right = expit(LEVELS[:, None] + [0, 1, -1])
    answers = Answers.from_options(np.array([[1, 0, BLANK]]), np.ones(3, int))
    # The sheet has precision 15 and points to 1.2. The prior is N(0, 1), and N(0.5, 0.1) given the room.
    alone = SimpleNamespace(prior_mean=np.zeros(1), prior_sd=np.ones(1), **normal(16, 18))
    in_room = SimpleNamespace(**normal(25, 23))

    def chances(abilities):
        return expit((abilities[:, None] + [0, 1]) * [1, -1] + [0.8, 0.3])

    in_room.chances = np.pad(chances(np.array([0.7, 1.1])), [(0, 0), (0, 1)], constant_values=1)[:, None]
    nodes = ability_nodes(answers, np.stack([1 - right, right], axis=2), alone, in_room)
    abilities = 0.9 + 0.2 * np.array(NODES)
    assert logit(nodes.chances[:, 0, :2]) == pytest.approx(logit(chances(abilities)), abs=0.02)
    assert softmax(nodes.log_prior[:, 0]) == pytest.approx(softmax(-5 * (abilities - 0.5) ** 2))
