"""Put retest scores beside the students' own earlier scores, on one scale."""

import numpy as np
import pandas as pd

from scoreaudit.errors import InputError
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.studies.research.incentives import with_lost_zeros
from scoreaudit.warehouse.schema import ROOM, TEST

MATCH_ON = [*TEST, *ROOM, "student_id"]


def planned_students(sheet: Sheet, plan: pd.DataFrame) -> pd.DataFrame:
    """The planned rooms' students: `prior` and `score` as years are compared, `reported` as on file, and `unit`.

    `unit` is what one reported point adds to `score`. It is read off the sheet, so it holds under any settings.
    """
    students = sheet.students
    reported = students.scale_score.to_numpy(float)
    by_points = np.isnan(reported) & students.score.notna().to_numpy()
    if by_points.any():
        reported = np.where(by_points, sheet.forms.points(students.answers, sheet.form), reported)
    rows = (
        students[[*ROOM, "student_id"]]
        .astype(object)
        .assign(
            **sheet.test._asdict(),
            prior=sheet.own_subject("prior"),
            score=students.score.to_numpy(float),
            reported=reported,
        )
    )
    spread = rows.groupby(np.where(by_points, sheet.form, -1))[["score", "reported"]].transform("std")
    return rows.assign(unit=spread.score / spread.reported).merge(plan[[*TEST, *ROOM]])


def with_retests(students: pd.DataFrame, retests: pd.DataFrame, file: str) -> tuple[pd.DataFrame, dict[str, int]]:
    """`students` with `retest`, on the scale of `score`; and what became of the file's rows.

    retests: indexed by line, with student_id, subject, retest_score and any more of MATCH_ON.
    """
    keys = [name for name in MATCH_ON if name in retests and retests[name].notna().any()]
    retests = retests.assign(**{key: with_lost_zeros(retests[key], students[key]) for key in keys if "_id" in key})
    scored = retests.dropna(subset="retest_score")
    distinct = scored[[*keys, "retest_score"]].drop_duplicates()
    planned = distinct[pd.MultiIndex.from_frame(distinct[keys]).isin(pd.MultiIndex.from_frame(students[keys]))]
    if (again := planned.duplicated(keys)).any():
        raise InputError(
            f"{file}: line {again.idxmax()}: an earlier line has another score for this student and subject. "
            "Keep one or, if two children share the id, add school_id and classroom_id."
        )
    matched = students.merge(planned, on=keys, how="left")
    matched["retest_score"] = matched.retest_score.mask(matched.duplicated(keys, keep=False))
    retest = matched.score + matched.unit * (matched.retest_score - matched.reported)
    if retest.isna().all():
        raise InputError(f"{file}: no line has a score for a student of the planned rooms. Check {', '.join(keys)}.")
    if not matched.reported.min() <= matched.retest_score.median() <= matched.reported.max():
        raise InputError(
            f"{file}: retest_score is on another scale than the test, whose scores run from {matched.reported.min():g} "
            f"to {matched.reported.max():g}. Give scale scores if the responses have them, else numbers right."
        )
    rows = {
        "used": retest.count(),
        "without a score": len(retests) - len(scored),
        "repeated": len(scored) - len(distinct),
        "not in a planned room": len(distinct) - len(planned),
        "of a student with no score on the test, or with a shared id": len(planned) - retest.count(),
    }
    return matched.assign(retest=retest), {fate: int(count) for fate, count in rows.items() if count}
