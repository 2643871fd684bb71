"""The honest likeness of tampering: a teacher who does far more for some students than for others.

Such students gain on the easiest items that they would have missed (Jacob & Levitt 2003, section V.A). These
hypotheses belong to the null, so that what they explain is no evidence. See hypotheses.py for the terms.
"""

import numpy as np

from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.tampering.honest_rooms import HonestRooms
from scoreaudit.stats.tampering.hypotheses import Found, Rooms, written_over

# About how many items a student gains; over how many expected misses the chance of gaining one fades; its most.
TEACHING = ((6.0, 4.0, 0.97), (6.0, 12.0, 0.9), (3.0, 6.0, 0.9))


def taught_students(rooms: Rooms, honest: HonestRooms) -> list[Found]:
    answers, n_forms = rooms.answers, len(rooms.answers.form_items)
    sittings, sitting = np.unique(rooms.room * n_forms + answers.form, return_inverse=True)
    easiness = honest.easiness[sittings[:, None] // n_forms, answers.form_items[sittings % n_forms]]
    misses = _easier_misses(honest.wrong_chances, sitting, np.argsort(-easiness, kind="stable"))
    return [
        written_over(rooms, 0.0, np.clip(0.5 + (gained - misses) / fade, 0, most) * rooms.answered)
        for gained, fade, most in TEACHING
    ]


@compiled
def _easier_misses(wrong_chances: Floats, sitting: Ints, easiest_first: Ints) -> Floats:
    """How many easier items than each a student is expected to miss. A sitting is a room and a form."""
    misses = np.zeros(wrong_chances.shape, np.float32)
    for student in range(len(sitting)):
        so_far = np.float32(0)
        for place in easiest_first[sitting[student]]:
            misses[student, place], so_far = so_far, so_far + wrong_chances[student, place]
    return misses
