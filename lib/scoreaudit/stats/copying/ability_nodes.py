"""The abilities that a copier may really have, and the chance of each answer at each.

Copying drags the estimate of ability towards the source's, so the nodes reach beyond what the sheet alone suggests.
"""

from typing import NamedTuple

import numpy as np

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.tampering.honest_rooms import HonestRooms
from scoreaudit.stats.tampering.room_shifts import Abilities

NODES = (-2, 0, 2)  # in posterior sds
LEVELS = np.linspace(-6, 6, 241)  # of ability; each node stands at the nearest
NEARLY_SURE, SMALLEST_SD = 1 - 1e-4, 0.02


class AbilityNodes(NamedTuple):
    chances: Floats  # (nodes, students, places), float32: of the answer given; 1 where no option was chosen
    log_prior: Floats  # (nodes, students): before the student's own answers are seen, up to a constant

    def take(self, students: Ints | slice) -> "AbilityNodes":
        return AbilityNodes(self.chances[:, students], self.log_prior[:, students])


def ability_nodes(answers: Answers, curves: Floats, alone: Abilities, in_room: HonestRooms) -> AbilityNodes:
    """curves: (LEVELS, items, options), each option's chance in a typical room."""
    places = in_room.mean + np.array([-1, 1, *NODES])[:, None] * in_room.sd
    level = np.searchsorted((LEVELS[1:] + LEVELS[:-1]) / 2, places)
    curves = np.clip(curves, 1 - NEARLY_SURE, NEARLY_SURE).astype(np.float32)
    chances = _chances(answers.options, answers.form, answers.form_items, curves, level, in_room.chances)

    def log_normal(mean: Floats, sd: Floats) -> Floats:
        return -(((LEVELS[level[2:]] - mean) / np.maximum(sd, SMALLEST_SD)) ** 2) / 2

    # Both posteriors take the sheet's likelihood as normal, which fails in the tails. It is divided out again here.
    own_sheet = log_normal(alone.mean, alone.sd) - log_normal(alone.prior_mean, alone.prior_sd)
    return AbilityNodes(chances, log_normal(in_room.mean, in_room.sd) - own_sheet)


@compiled
def _chances(options: Ints, form: Ints, form_items: Ints, curves: Floats, level: Ints, in_room: Floats) -> Floats:
    """The room multiplies an answer's odds alike at every ability. That factor is read off at the first two levels."""
    chances, one = np.ones((len(level) - 2, *options.shape), np.float32), np.float32(1)
    for student in range(len(options)):
        for place in range(options.shape[1]):
            item, option = form_items[form[student], place], options[student, place]
            if 0 <= option < curves.shape[2]:
                typical = (curves[level[0, student], item, option] + curves[level[1, student], item, option]) / 2
                here = min((in_room[0, student, place] + in_room[1, student, place]) / 2, NEARLY_SURE)
                factor = np.float32(here * (1 - typical) / (typical * (1 - here)))
                for node in range(len(chances)):
                    chance = curves[level[node + 2, student], item, option]
                    chances[node, student, place] = factor * chance / (factor * chance + one - chance)
    return chances
