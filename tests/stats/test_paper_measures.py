from collections import defaultdict

import numpy as np
import pytest

from scoreaudit.stats.answers import BLANK, NOT_PRESENTED, SEVERAL_MARKS, Answers
from scoreaudit.stats.paper.item_logit import fit_item_logit
from scoreaudit.stats.paper.measures import fit_score_groups, room_measures
from scoreaudit.stats.students.patterned_marks import filled_in_endings, patterned_cells


@pytest.mark.parametrize("seed", range(4))
def test_m1_to_m3_agree_with_brute_force_over_forms_and_gaps(seed):
    rng = np.random.default_rng(seed)
    options = rng.choice(
        [0, 1, 2, BLANK, SEVERAL_MARKS, NOT_PRESENTED], (300, 10), p=[0.6, 0.2, 0.11, 0.03, 0.03, 0.03]
    )
    form_items = np.array([range(10), [0, 1, 2, 3, 4, 10, 11, 9, 8, 7]])
    key = np.eye(3, dtype=bool)[[0] * 12]
    answers = Answers(
        options.astype(np.int8), rng.integers(0, 2, 300), form_items, np.array([10, 10]), key, np.full(12, 3)
    )
    predictors, bounds = np.column_stack([np.ones(300), rng.normal(size=300)]), np.array([0, 1, 12, 40, 300])
    logit, masked = fit_item_logit(answers, predictors), rng.random(options.shape) < 0.02
    found = room_measures(answers, predictors, bounds, logit, fit_score_groups(answers), masked)

    chances, shown = logit.chances(np.arange(12), predictors)[:3].T, np.where(masked, NOT_PRESENTED, options)
    for room in range(4):
        blocks, members, residuals = defaultdict(float), defaultdict(list), defaultdict(list)
        for student in range(bounds[room], bounds[room + 1]):
            cells = list(zip(answers.items[student], shown[student], strict=True))
            for item, option in cells:
                if option != NOT_PRESENTED:
                    residuals[item].append((np.arange(3) == option) - chances[student, item])
            for length in range(3, 8):
                for start in range(11 - length):
                    run = tuple(cells[start : start + length])
                    if all(option >= 0 for _, option in run):
                        blocks[start, run] += sum(np.log(chances[student, item, option]) for item, option in run)
                        members[start, run].append(student)
        start, run = best = min(blocks, key=blocks.get)
        agreement = [(np.sum(each, axis=0) ** 2).sum() / len(each) for each in residuals.values()]
        assert found.log_m1[room] == pytest.approx(blocks[best], rel=1e-5)
        assert (found.block_start[room], found.block_length[room]) == (start, len(run))
        assert list(np.flatnonzero(found.in_block[bounds[room] : bounds[room + 1]]) + bounds[room]) == members[best]
        assert (found.m2[room], found.m3[room]) == pytest.approx((np.mean(agreement), np.var(agreement)), rel=1e-4)


def cells_as_text(function, strings, key, *arguments):
    answers = Answers.from_strings(strings, key)
    return ["".join(np.where(row, "x", "_")) for row in function(answers.options, answers.right, *arguments)]


def test_an_ending_is_filled_in_only_where_several_share_it():
    room = ["ABCDABBBBB", "ABCBBBBBBB", "DDCDBBBBB-", "ABCDACDBBB", "ABCDACCCCC", "ABCDA....."]
    assert cells_as_text(filled_in_endings, room * 2, "ABCDACDACD", np.array([0, 6, 8, 12])) == [
        *["_____xxxxx", "___xxxxxxx", "____xxxxx_", "_______xxx"],
        *["__________"] * 8,
    ]


def test_an_ending_that_is_the_key_is_not_filled_in():
    assert set(cells_as_text(filled_in_endings, ["ABCDABBBBB"] * 5, "DDDDABBBBB", np.array([0, 5]))) == {"_" * 10}


def test_patterns_count_only_where_they_are_mostly_wrong():
    key = "ABABABABABCDDC"
    strings = [key, "DCDDDDDDDACBAC", "CDACDACDACDBBA", "A.........CDDC"]
    assert cells_as_text(patterned_cells, strings, key) == ["_" * 14, "__xxxxxxx_____", "x" * 11 + "___", "_" * 14]
