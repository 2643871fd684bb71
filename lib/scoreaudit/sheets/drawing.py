"""A test's rows in an order that no id has a part in, so that no sample, tie or rounding can follow the ids."""

import numpy as np
import pandas as pd

from scoreaudit.sheets.records import release_memory
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.arrays import Ints, group_bounds
from scoreaudit.warehouse.schema import ROOM

_BREAK_NO_TIES = [*ROOM, "student_id", "district_id", "teacher_id", "school", "room", "answers"]
_BREAK_NO_TIES += ["seconds", "met", "sessions"]


def in_drawn_order(sheet: Sheet) -> Sheet:
    """Schools, their rooms and their students go by their lots, and then by all else that is known of them."""
    known = sheet.students.drop(columns=_BREAK_NO_TIES)
    rounded = dict.fromkeys(known.select_dtypes(float), np.float32)  # their last digits follow the old order
    tie_breaks = pd.util.hash_pandas_object(known.astype(rounded), index=False).to_numpy()

    def numbers(bounds: Ints) -> Ints:
        order = np.lexsort([np.add.reduceat(each, bounds[:-1]) for each in (tie_breaks, sheet.lots)])
        return np.repeat(np.argsort(order), np.diff(bounds))

    school, room = numbers(group_bounds(sheet.students.school.to_numpy())), numbers(sheet.room_bounds)
    rows = np.lexsort((tie_breaks, sheet.lots, room, school))
    release_memory()
    students = sheet.take(rows).students
    for name, groups in (("school", school), ("room", room)):
        students[name] = (np.diff(groups[rows], prepend=-1) != 0).cumsum(dtype=np.int32)
    return Sheet(sheet.test, students, sheet.forms)
