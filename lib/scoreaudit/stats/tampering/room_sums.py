"""How far each room's answers to each item are from what its students' abilities predict."""

from typing import NamedTuple

import numpy as np

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.irt import BinaryModel
from scoreaudit.stats.irt.options import DistractorModel


class RoomSums(NamedTuple):
    residual: Floats  # (students, places): the score for the room's effect on the item
    information: Floats  # (students, places)
    option_shares: Floats  # (students, places): of the chosen option among the wrong ones; 1 for a right answer
    item_score: Floats  # (rooms, items)
    item_information: Floats  # (rooms, items)
    chose: Floats  # (rooms, items, options): counts of wrong options
    expected: Floats  # (rooms, items, options): given who was wrong
    own_products: Floats  # (2, students): the single students' share of the two sums that estimate `option_variance`


def room_sums(
    answers: Answers, room_bounds: Ints, mean: Floats, sd: Floats, binary: BinaryModel, distractors: DistractorModel
) -> RoomSums:
    levels = np.linspace(-3, 3, 25)
    shares = np.exp(levels[:, None, None] * distractors.slope + distractors.intercept) * distractors.wrong
    shares /= np.maximum(shares.sum(axis=2, keepdims=True), 1e-30)
    level = np.searchsorted((levels[1:] + levels[:-1]) / 2, mean)
    return RoomSums(*_add_up(*cell_arrays(answers, room_bounds, mean, sd, binary), shares.astype(np.float32), level))


def cell_arrays(
    answers: Answers, room_bounds: Ints, mean: Floats, sd: Floats, binary: BinaryModel
) -> tuple[Ints, Bools, Ints, Ints, Ints, Floats, Floats]:
    """What a kernel over cells starts from. The odds are of knowing each answer, by node: (2, students, places)."""
    slope, intercept, guessing = (
        values.astype(np.float32)[answers.form_items] for values in (binary.slope, binary.intercept, binary.guessing)
    )
    odds = np.array([mean - sd, mean + sd], np.float32)[:, :, None] * slope[answers.form]
    odds += intercept[answers.form]
    np.exp(np.clip(odds, -12, 12, out=odds), out=odds)
    return answers.options, answers.right, answers.form, answers.form_items, room_bounds, odds, guessing


@compiled
def _add_up(
    options: Ints,
    right: Bools,
    form: Ints,
    form_items: Ints,
    room_bounds: Ints,
    odds: Floats,
    guessing: Floats,
    shares: Floats,
    level: Ints,
) -> tuple:
    """shares: (levels of ability, items, options), of each wrong option among them; level: each student's."""
    n_rooms, (_, n_items, n_options), one = len(room_bounds) - 1, shares.shape, np.float32(1)
    residual, information = np.zeros(options.shape, np.float32), np.zeros(options.shape, np.float32)
    option_shares, own_products = np.ones(options.shape, np.float32), np.zeros((2, len(options)))
    item_score, item_information = np.zeros((n_rooms, n_items), np.float32), np.zeros((n_rooms, n_items), np.float32)
    chose = np.zeros((n_rooms, n_items, n_options), np.float32)
    expected = np.zeros((n_rooms, n_items, n_options), np.float32)
    for room in range(n_rooms):
        for student in range(room_bounds[room], room_bounds[room + 1]):
            for node in range(2):
                for place in range(options.shape[1]):
                    knows = odds[node, student, place] / (one + odds[node, student, place])
                    chance = knows + (one - knows) * guessing[form[student], place]
                    half = np.float32(0.5) * (options[student, place] >= 0) * knows / chance
                    residual[student, place] += half * (right[student, place] - chance)
                    information[student, place] += half * knows * (one - chance)
            for place in range(options.shape[1]):
                item, option = form_items[form[student], place], options[student, place]
                item_score[room, item] += residual[student, place]
                item_information[room, item] += information[student, place]
                if option >= 0 and not right[student, place]:
                    chose[room, item, option] += 1
                    squares = cubes = np.float32(0)
                    for other in range(n_options):
                        share = shares[level[student], item, other]
                        expected[room, item, other] += share
                        squares, cubes = squares + share**2, cubes + share**3
                    option_shares[student, place] = shares[level[student], item, option]
                    own_products[0, student] += 1 - 2 * option_shares[student, place] + squares
                    own_products[1, student] += squares - 2 * cubes + squares**2
    return residual, information, option_shares, item_score, item_information, chose, expected, own_products
