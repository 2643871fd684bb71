"""The null hypothesis of the tampering and copying scores, fitted to each room."""

from typing import NamedTuple

import numpy as np

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.irt import BinaryModel
from scoreaudit.stats.irt.options import DistractorModel
from scoreaudit.stats.tampering.room_effects import RoomEffects, best_item_effects, typical_chances
from scoreaudit.stats.tampering.room_shifts import Abilities, RoomShifts, room_shifts
from scoreaudit.stats.tampering.room_sums import cell_arrays, room_sums


class HonestRooms(NamedTuple):
    """The null, fitted to each room. A student's ability stands at two nodes: the posterior mean -+ its sd."""

    chances: Floats  # (2, students, places), float32: of the answer given; 1 where no option was chosen
    wrong_chances: Floats  # (students, places): of a wrong answer; 0 where no option was chosen
    sensitivity: Floats  # (students, places): of the logit of a right answer to the room's effect on the item
    per_ability: Floats  # (students, places): how much of the score for that effect a unit of ability explains
    item_information: Floats  # (rooms, items)
    item_excess: Floats  # (rooms, items): of right answers, as z-scores; -inf for an item that nobody answered
    shifts: RoomShifts
    mean: Floats  # (students,): ability, given the room
    sd: Floats  # (students,)
    easiness: Floats  # (rooms, items): the odds of a right answer for typical students in that room


def fit_honest_rooms(
    answers: Answers,
    room_bounds: Ints,
    abilities: Abilities,
    binary: BinaryModel,
    distractors: DistractorModel,
    effects: RoomEffects,
) -> HonestRooms:
    """Give each room the effects that best explain its answers, so that only what they cannot explain is evidence."""
    shifts, mean, sd = room_shifts(abilities, room_bounds, effects.shift_sd)
    sums = room_sums(answers, room_bounds, mean, sd, binary, distractors)
    item_odds = np.exp(best_item_effects(sums.item_score, sums.item_information, effects, room_bounds))
    chances, wrong_chances, sensitivity = _chances(
        *cell_arrays(answers, room_bounds, mean, sd, binary), item_odds, sums.option_shares, sums.chose, sums.expected,
        1 / (effects.option_variance * effects.scale(room_bounds)[:, 0]),
    )  # fmt: skip
    typical = typical_chances(binary)
    easiness = typical / (1 - typical + 1e-9) * item_odds
    excess = np.where(sums.item_information > 0, sums.item_score / np.sqrt(sums.item_information + 1e-9), -np.inf)
    per_ability = sums.information * binary.slope.astype(np.float32)[answers.form_items][answers.form]
    return HonestRooms(
        chances, wrong_chances, sensitivity, per_ability, sums.item_information, excess, shifts, mean, sd, easiness
    )


@compiled
def _chances(
    options: Ints,
    right: Bools,
    form: Ints,
    form_items: Ints,
    room_bounds: Ints,
    odds: Floats,
    guessing: Floats,
    item_odds: Floats,
    option_shares: Floats,
    chose: Floats,
    expected: Floats,
    concentration: Floats,
) -> tuple[Floats, Floats, Floats]:
    """A wrong option's share is raised by how often the *other* students in the room chose it (a gamma-Poisson urn)."""
    chances, sensitivity, one = np.ones(odds.shape, np.float32), np.zeros(options.shape, np.float32), np.float32(1)
    wrong_chances = np.zeros(options.shape, np.float32)
    room_odds, share = np.ones(options.shape[1], np.float32), np.ones(options.shape[1], np.float32)
    for room in range(len(room_bounds) - 1):
        for student in range(room_bounds[room], room_bounds[room + 1]):
            for place in range(options.shape[1]):
                item, option = form_items[form[student], place], max(options[student, place], 0)
                own, room_odds[place] = option_shares[student, place], item_odds[room, item]
                others, others_expected = chose[room, item, option] - 1, expected[room, item, option] - own
                share[place] = min(
                    own * (concentration[room] + others) / (concentration[room] + max(others_expected, 0)), 1
                )
            for node in range(2):
                for place in range(options.shape[1]):
                    lacks = one / (one + odds[node, student, place] * room_odds[place])
                    wrong = lacks * (one - guessing[form[student], place])
                    chance = one - wrong if right[student, place] else wrong * share[place]
                    chances[node, student, place] = (
                        max(chance, np.float32(1e-3)) if options[student, place] >= 0 else one
                    )
                    sensitivity[student, place] += np.float32(0.5) * (one - lacks) / (one - wrong)
                    wrong_chances[student, place] += np.float32(0.5) * wrong * (options[student, place] >= 0)
    return chances, wrong_chances, sensitivity
