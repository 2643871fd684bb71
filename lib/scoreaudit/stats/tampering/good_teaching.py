"""The honest likeness of tampering: a teacher who does far more for some students than for others.

Such students gain on the easiest items that they would have missed (Jacob & Levitt 2003, section V.A). These
hypotheses belong to the null, so that what they explain is no evidence. See search.py for the terms.
"""

import numpy as np

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.tampering.honest_rooms import HonestRooms
from scoreaudit.stats.tampering.search import Found, Rooms

# About how many items a student gains; over how many expected misses the chance of gaining one fades; its most.
TEACHING = ((6.0, 4.0, 0.97), (6.0, 12.0, 0.9), (3.0, 6.0, 0.9))


def taught_students(rooms: Rooms, answers: Answers, honest: HonestRooms) -> list[Found]:
    n_rooms, n_forms = len(rooms.shares), len(answers.form_items)
    room = np.repeat(np.arange(n_rooms), np.diff(rooms.bounds))
    sittings, sitting = np.unique(room * n_forms + answers.form, return_inverse=True)
    easiness = honest.easiness[sittings[:, None] // n_forms, answers.form_items[sittings % n_forms]]
    cells = answers.options >= 0, answers.right, honest.wrong_chances, sitting, np.argsort(-easiness, kind="stable")
    return [
        Found(np.zeros(n_rooms), *_ratios(rooms.surprise, *cells, *teaching), np.full(len(room), int(teaching[0])))
        for teaching in TEACHING
    ]


@compiled
def _ratios(
    surprise: Floats,
    answered: Bools,
    right: Bools,
    wrong_chances: Floats,
    sitting: Ints,
    easiest_first: Ints,
    gained: float,
    fade: float,
    most: float,
) -> tuple[Floats, Bools]:
    """The ratios (2, students), and the cells in which a gain is likely. A sitting is a room and a form."""
    ratios, cells = np.zeros((2, len(sitting))), np.zeros(right.shape, np.bool_)
    for student in range(len(sitting)):
        low = high = 1.0
        misses_so_far = 0.0
        for place in easiest_first[sitting[student]]:
            learns = min(0.5 + (gained - misses_so_far) / fade, most)
            if learns <= 0:
                break
            misses_so_far += wrong_chances[student, place]
            learns *= answered[student, place]
            low *= 1 + learns * (surprise[0, student, place] * right[student, place] - 1)
            high *= 1 + learns * (surprise[1, student, place] * right[student, place] - 1)
            cells[student, place] = learns > 0.3
        ratios[0, student], ratios[1, student] = low, high
    return ratios, cells
