"""Changed answers: the states' rule, the erasure detection index, and evidence for the tampering score."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from scoreaudit.detectors.ability import ABILITY
from scoreaudit.detectors.base import CannotFit, Detector, Evidence, Frames, Model, Work, once_per_sheet
from scoreaudit.detectors.notable import student_rows
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.answers import NOT_PRESENTED
from scoreaudit.stats.arrays import Bools, Floats, Ints, group_bounds
from scoreaudit.stats.groups.ordinary_spread import FEWEST_GROUPS, share_as_high
from scoreaudit.stats.irt.posterior import scored
from scoreaudit.stats.students.two_parts import erasure_index, excess_in_part, likelihood_root
from scoreaudit.stats.tampering.account import Erasures
from scoreaudit.stats.tampering.answer_changes import (
    Counts,
    HonestChanges,
    added_changes,
    change_scores,
    fit_honest_changes,
    state_rule,
    tampering_evidence,
)
from scoreaudit.warehouse.schema import ROOM
from scoreaudit.warehouse.tables.signals import CHANGE_ROOMS, CHANGE_STUDENTS

ENOUGH_ROOMS = 2_000
CHANGES_IN_PRIOR = 4  # the weight of the test's rate of changes, against a room's own
HONEST_RATES = 0.01, 0.5


class Changes(NamedTuple):
    students: Ints  # (n,): the rows of the sheet whose changes are known
    cells: Bools  # (n, places); none for a student with a count only
    was_right: Bools  # (n, places): the first answer
    counts: Counts


def _has_changes(sheet: Sheet) -> Bools:
    if sheet.forms.is_bank:
        return np.asarray((sheet.met.first_points >= 0).any(axis=1))
    return (sheet.students.first_answers.notna() | sheet.students.wrong_to_right.notna()).to_numpy()


def count_changes(sheet: Sheet, students: Ints, cells: Bools, group: Ints) -> Counts:
    """Among these cells of `met`, on items of any type. A change that gains a point is one from wrong to right."""
    met = sheet.met.take(students)
    changed = met.changed & cells
    gains = (changed & (met.points > met.first_points)).sum(axis=1)
    scores = sheet.students.score.to_numpy(float)[students]
    return Counts(gains, 1.0 * changed.sum(axis=1) - gains, scores, np.unique(group, return_inverse=True)[1])


def find_changes(sheet: Sheet) -> Changes:
    """A change is an option that was marked and then given up. Filling in a blank leaves no erasure, and is none."""
    if sheet.forms.is_bank:
        students = np.flatnonzero(_has_changes(sheet))
        cells = sheet.met.changed[students]
        counts = count_changes(sheet, students, cells, sheet.room[students])
        return Changes(students, cells, sheet.met.first_points[students] > 0, counts)
    first = sheet.forms.answers(sheet.forms.letters(sheet.students.first_answers, sheet.form), sheet.form)
    final, given = sheet.answers, sheet.students.wrong_to_right.to_numpy(float)
    has_marks = (first.options != NOT_PRESENTED).any(axis=1) & sheet.answered
    sat = sheet.answered | sheet.students.answers.isna().to_numpy()
    students = np.flatnonzero(has_marks | (sat & (given >= 0)))
    cells = (first.options >= 0) & (first.options != final.options) & (final.options != NOT_PRESENTED)
    to_right = (cells & final.right & ~first.right).sum(axis=1)
    counts = Counts(
        np.where(has_marks, to_right, given)[students].astype(int),
        np.where(has_marks, cells.sum(axis=1) - to_right, np.nan)[students],
        sheet.students.score.to_numpy(float)[students],
        np.unique(sheet.room[students], return_inverse=True)[1],
    )
    return Changes(students, cells[students], first.right[students], counts)


def _fit(work: Work) -> HonestChanges:
    sheet, is_known = work.sheet, _has_changes(work.sheet)
    rows = sheet.drawn_order[is_known[sheet.drawn_order]]
    if not len(rows):
        raise CannotFit("the test has neither first answers nor counts of wrong-to-right changes")
    rows = rows[: group_bounds(sheet.room[rows])[: ENOUGH_ROOMS + 1][-1]]
    return honest_changes(find_changes(sheet.take(rows)).counts)


def honest_changes(counts: Counts) -> HonestChanges:
    if (n_rooms := len(np.unique(counts.room))) < FEWEST_GROUPS:
        raise CannotFit(f"{n_rooms} rooms have their changes on file, and a model of honest ones needs {FEWEST_GROUPS}")
    if not counts.wrong_to_right.any():
        raise CannotFit("no answer was changed from wrong to right, so changes do not seem to have been recorded")
    return fit_honest_changes(counts)


HONEST_CHANGES = Model("honest_changes", HonestChanges, _fit)


@once_per_sheet
def _changes(work: Work) -> Changes:
    return find_changes(work.sheet)


@once_per_sheet
def _change_scores(work: Work) -> Floats:
    """Of the rooms whose changes are known."""
    model = work[HONEST_CHANGES]
    return change_scores(counts, model) if len((counts := _changes(work).counts).room) else np.zeros(0)


def change_evidence(work: Work) -> Floats:
    """What changes add to each room's tampering score; NaN where they are not known."""
    evidence = np.full(len(work.sheet.rooms), np.nan)
    if "changes" in work.settings.detectors:
        with suppress(CannotFit):
            added = tampering_evidence(_change_scores(work))
            evidence[np.unique(work.sheet.room[_changes(work).students])] = added
    return evidence


def erasures(work: Work, rows: Ints) -> Erasures:
    """Of these students, who make whole rooms. A room's honest rate is told by its changes that gained nothing."""
    sheet, model = work.sheet.take(rows), work[HONEST_CHANGES]
    students, cells, was_right, counts = find_changes(sheet)
    means, has_marks = model.means[:, model.groups(counts)], np.isfinite(counts.others)
    others, expected = (np.bincount(counts.room, np.nan_to_num(values)) for values in (counts.others, means[1]))
    honest = means[0] * ((others + CHANGES_IN_PRIOR) / (expected + CHANGES_IN_PRIOR))[counts.room]
    ratio, added = added_changes(counts.wrong_to_right, honest, model.shape)
    rate = np.clip(honest / np.maximum(sheet.answers.right[students].sum(axis=1), 1), *HONEST_RATES)
    found = Erasures(
        has_marks, cells, was_right, rate, np.where(has_marks, 1, ratio), np.where(has_marks, np.nan, added)
    )
    return found.among(students, len(sheet))


def score_changes(work: Work) -> Frames:
    changes, model = _changes(work), work[HONEST_CHANGES]
    counts, students = changes.counts, _students(work, changes)
    if not len(students):
        return {CHANGE_ROOMS.name: pd.DataFrame(), CHANGE_STUDENTS.name: pd.DataFrame()}
    terms = students.drop(columns=[*ROOM, "student_id", "nominal_p", "likelihood_root"]).assign(
        n_students=1,
        squares=counts.wrong_to_right**2,
        expected_wrong_to_right=model.means[0][model.groups(counts)],
    )
    sums = terms.groupby(counts.room).sum(min_count=1)
    rooms = students[ROOM].iloc[group_bounds(counts.room)[:-1]].reset_index(drop=True).join(sums)
    return {
        CHANGE_ROOMS.name: rooms.assign(change_score=_change_scores(work)),
        CHANGE_STUDENTS.name: students[(counts.wrong_to_right > 0) | (work.settings.changes.keep == "all")],
    }


def _students(work: Work, changes: Changes) -> pd.DataFrame:
    counts, changed = changes.counts, np.flatnonzero(changes.cells.any(axis=1))
    names = ["changed_to_right", "expected_to_right", "variance", "ability_variance", "nominal_p", "likelihood_root"]
    columns = np.full((len(names), len(changes.students)), np.nan)
    with suppress(CannotFit):
        binary, cells = work[ABILITY].binary, changes.cells[changed]
        scores = scored(work.sheet.answers.take(changes.students[changed]))
        excess = excess_in_part(scores, binary, cells)
        columns[:, changed] = *excess[:4], np.exp(excess.log_tail()), likelihood_root(scores, binary, cells)
    return student_rows(
        work.sheet,
        changes.students,
        changes=counts.wrong_to_right + counts.others,
        wrong_to_right=counts.wrong_to_right,
        **dict(zip(names, columns, strict=True)),
    )


def judge_changes(evidence: Evidence) -> Frames:
    rooms, settings = evidence.frames[CHANGE_ROOMS.name], evidence.settings.changes
    test_mean, z = state_rule(*(rooms[name].to_numpy(float) for name in ("wrong_to_right", "squares", "n_students")))
    scores = rooms.change_score.to_numpy()
    rooms = _with_indices(rooms).assign(
        mean_wrong_to_right=rooms.wrong_to_right / rooms.n_students,
        test_mean_wrong_to_right=test_mean,
        state_rule_z=z,
        state_rule_flag=z > settings.standard_errors,
        # Under the null, a likelihood ratio exceeds x no more than once in x times.
        p_value=np.minimum(share_as_high(scores, scores), np.exp(-np.maximum(scores, 0))),
    )
    students = _with_indices(evidence.frames[CHANGE_STUDENTS.name])
    if settings.keep != "all":
        students = students.merge(rooms.loc[rooms.state_rule_flag | (scores > 0), ROOM], on=ROOM)
    return {
        CHANGE_ROOMS.name: rooms.filter(CHANGE_ROOMS.names),
        CHANGE_STUDENTS.name: students.filter(CHANGE_STUDENTS.names),
    }


def _with_indices(rows: pd.DataFrame) -> pd.DataFrame:
    right, expected, variance = (
        rows[name].to_numpy() for name in ("changed_to_right", "expected_to_right", "variance")
    )
    return rows.assign(
        edi=erasure_index(right, expected, variance),
        edi_corrected=erasure_index(right, expected, variance, 0.5),
        edi_adjusted=erasure_index(right, expected, variance + rows.ability_variance.to_numpy()),
    )


CHANGES = Detector(
    "changes", (CHANGE_ROOMS, CHANGE_STUDENTS), (HONEST_CHANGES,), score_changes, judge_changes, (ABILITY,)
)
