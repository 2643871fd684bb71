"""The groups that a student's answers belong to: a class, and a session for each part of the test."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from scoreaudit.sheets.forms import string_bytes
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.arrays import Bools, Ints, group_bounds, rows_of_groups
from scoreaudit.warehouse.schema import TEXT


class Grouping(NamedTuple):
    """A row for each student in each group, and a group's rows together. Cells are those of `Sheet.met`."""

    student: Ints  # (rows,): of the sheet
    group: Ints  # (rows,), rising: the row of the sheet's `rooms` or `sessions`
    is_here: Bools  # (rows, places): the group's own cells
    counts: Bools  # (rows, places): not the cells for which another group is to blame

    @property
    def bounds(self) -> Ints:
        return group_bounds(self.group)

    @property
    def groups(self) -> Ints:
        return self.group[self.bounds[:-1]]

    def only(self, rows: Ints | Bools) -> "Grouping":
        return Grouping._make(values[rows] for values in self)

    def take(self, groups: Ints) -> "Grouping":
        """groups: places in `groups`."""
        return self.only(rows_of_groups(self.bounds, groups)[0])


class Found(NamedTuple):
    """Scores and accounts. Both frames are indexed by the group's number."""

    groups: pd.DataFrame
    students: pd.DataFrame  # `student` is the row of the sheet

    def but_for(self, other: "Found", groups: pd.Index) -> "Found":
        """With the other's rows, or none, for these groups."""
        return Found(
            *(
                pd.concat([own[~own.index.isin(groups)], new[new.index.isin(groups)]]).sort_index(kind="stable")
                for own, new in zip(self, other, strict=True)
            )
        )


def by_room(sheet: Sheet) -> Grouping:
    """The students who answered something in each. On multiple choice alone, a form's patterns leave nothing to add."""
    has_more = len(sheet.forms.bank) > len(sheet.forms.items)
    student = np.flatnonzero(sheet.met.answered.any(axis=1) & has_more)
    return Grouping(student, sheet.room[student], *np.ones((2, len(student), sheet.met.items.shape[1]), bool))


def by_session(sheet: Sheet) -> Grouping:
    """The students who answered something in each."""
    sessions = np.where(sheet.met.answered, sheet.met.sessions, -1)
    student, place = np.nonzero((sessions >= 0) & (np.diff(sessions, prepend=-1) != 0))
    session, student = np.divmod(
        np.unique(sessions[student, place].astype(np.int64) * len(sheet) + student), len(sheet)
    )
    is_here = sheet.met.sessions[student] == session[:, None]
    return Grouping(student, session, is_here, np.ones(is_here.shape, bool))


def as_rooms(sheet: Sheet, grouping: Grouping, kept: Bools) -> Sheet:
    """A sheet of a fixed form with a room for each group, whose strings hold only the cells that are kept."""
    is_kept = np.zeros((len(kept), sheet.forms.width), bool)
    np.put_along_axis(is_kept, sheet.met.positions[grouping.student] - 1, kept, axis=1)
    students = sheet.take(grouping.student).students
    for name in ("answers", "first_answers"):
        marks = np.where(is_kept, string_bytes(students[name], sheet.forms.width), np.uint8(ord("-")))
        strings = pa.array(marks.view(f"S{sheet.forms.width}").ravel(), mask=students[name].isna().to_numpy())
        students[name] = pd.arrays.ArrowExtensionArray(strings.cast(TEXT))
    return Sheet(sheet.test, students.assign(room=grouping.group, wrong_to_right=np.nan), sheet.forms)
