"""Tests that were taken more than once, and what the last attempt gained over the first."""

import numpy as np
import pandas as pd
import pyarrow as pa

from scoreaudit.detectors.clock_facts import counted, fact_rows, groups_of
from scoreaudit.sheets.bundles import STUDENT_COLUMNS, to_frame
from scoreaudit.sheets.forms import Forms
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.warehouse.schema import ROOM, TestId

RETAKEN = "retaken"
ATTEMPT_COLUMNS = [*STUDENT_COLUMNS, "attempt"]


def retaken(test: TestId, used: pa.Table, others: pa.Table, items: pd.DataFrame, n_students: int) -> pd.DataFrame:
    """Rows of `clock_facts`. others: the attempts that were set aside; used: the same students' rows of `responses`."""
    rows = pa.concat_tables([used, others]).append_column(
        "is_used", pa.array(np.arange(len(used) + len(others)) < len(used))
    )
    students = to_frame(rows.sort_by([(name, "ascending") for name in (*ROOM, "student_id")]))
    students["room"] = students.groupby(ROOM, sort=False).ngroup()
    forms = Forms(items.sort_values(["form", "position"], ignore_index=True))
    sheet = Sheet(test, students, forms.with_option_counts(students.answers, forms.numbers(students.form)))

    attempts = _attempts(sheet).sort_values(["child", "order"])
    first, last = (attempts.drop_duplicates("child", keep=end).set_index("child") for end in ("first", "last"))
    is_ordered = last.order > first.order
    last["gain"] = (last.points - first.points).where(is_ordered)
    last["score_gain"] = (last.scale_score - first.scale_score).where(is_ordered)
    last = last[last.student != first.student]
    facts = fact_rows(sheet, last.assign(unit=last.group), RETAKEN)
    usual = f"This is so of {len(last):,} of the test's {counted(n_students, 'student')}."
    details = [
        f"{counted(n, 'student')} took the test again."
        + (f" Against the first attempt, points changed by {gain:+,.0f} in all." if np.isfinite(gain) else "")
        + (f" Scale scores changed by {score:+,.1f} on average." if np.isfinite(score) else "")
        + f" {usual}"
        for n, gain, score in zip(
            facts.n_students, facts.points_gained, last.groupby("group").score_gain.mean(), strict=True
        )
    ]
    return facts.assign(detail=details).drop(columns=["unit", "group"])


def _attempts(sheet: Sheet) -> pd.DataFrame:
    """Those with an answer or a score: an absence that was made up is no retake."""
    students, met = sheet.students, sheet.met
    answered = met.answered & (met.items >= 0)
    times, has_answers = np.where(answered, met.times, np.nan), answered.any(axis=1)
    # Children of one school who share an id each have a row in use, and are told apart by their classes.
    is_shared = students.groupby(["school_id", "student_id"]).is_used.transform("sum") > 1
    attempts = pd.DataFrame(
        {
            "student": students.index,
            "child": students.groupby(["school_id", "student_id", students.room.where(is_shared, -1)]).ngroup(),
            "group": groups_of(sheet)[np.arange(len(sheet)), answered.argmax(axis=1)],
            "n_answers": np.where(has_answers, answered.sum(axis=1), np.nan),
            "points": np.where(has_answers, (met.points * answered).sum(axis=1), np.nan),
            "scale_score": students.scale_score,
            "start": np.fmin.reduce(times, axis=1),
            "end": np.fmax.reduce(times, axis=1),
        }
    )
    is_numbered = students.attempt.notna().groupby(attempts.child).transform("all")
    attempts["order"] = students.attempt.where(is_numbered, attempts.start)
    return attempts[has_answers | students.scale_score.notna()]
