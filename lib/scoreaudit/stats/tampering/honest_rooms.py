"""The null hypothesis of the tampering and copying scores, fitted to each room."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.irt import BinaryModel
from scoreaudit.stats.irt.options import DistractorModel
from scoreaudit.stats.tampering.room_effects import ItemEffects, RoomEffects, typical_chances
from scoreaudit.stats.tampering.room_shifts import Abilities, RoomShifts, room_shifts
from scoreaudit.stats.tampering.room_sums import RoomSums, cell_arrays, room_sums

LEAST_CHANCE = 1e-3


@dataclass(frozen=True)
class HonestRooms:
    """The null, fitted to each room. A student's ability stands at two nodes: the posterior mean -+ its sd."""

    answers: Answers
    bounds: Ints
    binary: BinaryModel
    effects: RoomEffects
    shifts: RoomShifts
    sums: RoomSums
    item_effects: ItemEffects
    item_logits: Floats  # (rooms, items): each room's effects

    @property
    def mean(self) -> Floats:
        """Of each student's ability, given the room."""
        return self.shifts.mean

    @property
    def sd(self) -> Floats:
        return self.shifts.sd

    @property
    def chances(self) -> Floats:
        """Of the answer given; 1 where no option was chosen. Returns (2, students, places), float32."""
        return self._cells[0]

    @property
    def wrong_chances(self) -> Floats:
        """Of a wrong answer; 0 where no option was chosen. Returns (students, places)."""
        return self._cells[1]

    @property
    def sensitivity(self) -> Floats:
        """Of the logit of a right answer to the room's effect on the item. Returns (students, places)."""
        return self._cells[2]

    @property
    def option_shares(self) -> Floats:
        """Of the chosen option among the wrong ones, in this room. Returns (students, places)."""
        return self._cells[3]

    @cached_property
    def item_excess(self) -> Floats:
        """Of right answers, as z-scores; -inf for an item that nobody answered. Returns (rooms, items)."""
        information = self.sums.item_information
        return np.where(information > 0, self.sums.item_score / np.sqrt(information + 1e-9), -np.inf)

    @property
    def easiness(self) -> Floats:
        """The logit of a right answer for typical students in each room. Returns (rooms, items)."""
        typical = typical_chances(self.binary)
        return np.log(typical / (1 - typical + 1e-9) + 1e-9) + self.item_logits

    def without(self, explained: Floats) -> Self:
        """The null, if this part of each room's item scores has another cause. explained: (rooms, items)."""
        return replace(self, item_logits=self.item_effects.best(self.sums.item_score - explained))

    @cached_property
    def _cells(self) -> tuple[Floats, Floats, Floats, Floats]:
        concentration = 1 / (self.effects.option_variance * self.effects.scale(self.bounds)[:, 0])
        return _chances(
            *cell_arrays(self.answers, self.bounds, self.mean, self.sd, self.binary),
            np.exp(np.clip(self.item_logits, -12, 12)), self.sums.option_shares, self.sums.chose, self.sums.expected,
            concentration,
        )  # fmt: skip


def fit_honest_rooms(
    answers: Answers,
    room_bounds: Ints,
    abilities: Abilities,
    binary: BinaryModel,
    distractors: DistractorModel,
    effects: RoomEffects,
) -> HonestRooms:
    """Give each room the effects that best explain its answers, so that only what they cannot explain is evidence."""
    shifts = room_shifts(abilities, room_bounds, effects.shift_sd)
    sums = room_sums(answers, room_bounds, shifts.mean, shifts.sd, binary, distractors)
    item_effects = ItemEffects(sums.item_information, effects, room_bounds)
    logits = item_effects.best(sums.item_score)
    return HonestRooms(answers, room_bounds, binary, effects, shifts, sums, item_effects, logits)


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
) -> tuple[Floats, Floats, Floats, Floats]:
    """A wrong option's share is raised by how often the *other* students in the room chose it (a gamma-Poisson urn)."""
    chances, sensitivity, one = np.ones(odds.shape, np.float32), np.zeros(options.shape, np.float32), np.float32(1)
    wrong_chances, shares = np.zeros(options.shape, np.float32), np.ones(options.shape, np.float32)
    room_odds = np.ones(options.shape[1], np.float32)
    for room in range(len(room_bounds) - 1):
        for student in range(room_bounds[room], room_bounds[room + 1]):
            share = shares[student]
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
                        max(chance, np.float32(LEAST_CHANCE)) if options[student, place] >= 0 else one
                    )
                    sensitivity[student, place] += np.float32(0.5) * (one - lacks) / (one - wrong)
                    wrong_chances[student, place] += np.float32(0.5) * wrong * (options[student, place] >= 0)
    return chances, wrong_chances, sensitivity, shares
