from dataclasses import replace

import numpy as np
import pytest
from tests.stats.made_up_answers import draw, sat12

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.irt.miskeys import suspect_keys


def test_finds_the_item_that_the_mirt_manual_suspects(shared):
    found = suspect_keys(sat12(shared))
    assert (found.item.tolist(), found.likely_option.tolist()) == ([31], [2])


def test_finds_planted_wrong_keys_across_forms():
    answers = draw(0, 6000, forms=3, items=50).answers
    key, items = answers.key.copy(), [3, 17, 40]
    key[items] = np.roll(key[items], 1, axis=1)
    found = suspect_keys(replace(answers, key=key))
    assert found.item.tolist() == items
    assert answers.key[items, found.likely_option].all()


def test_finds_a_key_that_nobody_chose():
    answers = draw(1, 200).answers
    answers.options[:, 5] = (answers.key[5].argmax() + 1) % 4
    assert suspect_keys(answers).item.tolist() == [5]


@pytest.mark.parametrize("students", [30, 300, 3000])
def test_right_keys_raise_no_warning(students):
    assert sum(len(suspect_keys(draw(seed, students, untidy=True).answers).item) for seed in range(10)) == 0


@pytest.mark.filterwarnings("error")
def test_one_student():
    assert len(suspect_keys(Answers.from_strings(["A.C"], "ABB")).item) == 0
