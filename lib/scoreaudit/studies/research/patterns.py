"""Table III: a flag against the flags of the same room's other subjects, the school's other rooms and earlier years."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scoreaudit.studies.research.formulas import parse_formula
from scoreaudit.studies.research.regression import regress
from scoreaudit.warehouse.schema import ROOM

_SUBJECTS = ["one_other_subject", "two_other_subjects", "three_or_more_other_subjects"]
_SCHOOL = ["school_rate_this_subject", "school_rate_other_subjects"]
_LAST_YEAR = ["last_year_this_subject", "last_year_other_subjects"]
MODELS = [
    _SUBJECTS,
    [*_SUBJECTS, *_SCHOOL],
    [*_SUBJECTS, *_SCHOOL, *_LAST_YEAR],
    [*_SUBJECTS, *_SCHOOL, *_LAST_YEAR, "ever_in_the_past", "school_rate_in_the_past"],
    ["last_year_this_subject"],  # not in the paper: persistence with nothing held constant
]


def patterns(rooms: pd.DataFrame, outcomes: Sequence[str]) -> pd.DataFrame:
    """Rows of `patterns`. rooms: from `room_variables`."""
    explaining = {outcome: "paper_flag" if outcome == "paper_flag" else "flagged" for outcome in outcomes}
    related = {flag: related_flags(rooms, flag) for flag in set(explaining.values())}
    results = []
    for outcome, flag in explaining.items():
        variables = related[flag]
        for number, terms in enumerate(MODELS, 1):
            # With one subject or one year on file, the terms that remain are still worth having.
            possible = [term for term in terms if variables[term].notna().any()] or terms
            formula = parse_formula(f"{' + '.join(possible)} | year^grade^subject")
            rows = regress(variables, outcome, formula, ["school_id"])
            about_model = rows.filter(regex="^(n_|outcome|formula|clustered_by|r_squared)").iloc[0]
            rows = rows.set_index("term").reindex(terms).reset_index().assign(**about_model)
            rows.loc[~rows.term.isin(possible), "note"] = "left out: no room has a value"
            results.append(rows.assign(model=number, position=np.arange(len(terms)) + 1))
    return pd.concat(results, ignore_index=True)


def related_flags(rooms: pd.DataFrame, flag: str) -> pd.DataFrame:
    """The rooms that have this flag, true or false, with Table III's variables. Unjudged rooms count in no rate."""
    rooms = rooms[rooms[flag].notna()].reset_index(drop=True)
    # Where the unit is a school's grade, the grade is the room.
    room = rooms[ROOM].assign(grade=rooms.grade.where(rooms.classroom_id == "", -1))
    ids = rooms[["year", "grade"]].assign(
        subject=_numbered(rooms[["subject"]]), school=_numbered(rooms[["school_id"]]), room=_numbered(room)
    )
    counts = pd.DataFrame({"flags": rooms[flag], "tests": 1.0})

    def sums(*by: str) -> pd.DataFrame:
        return counts.groupby([ids[name] for name in by]).transform("sum")

    others = sums("year", "grade", "room")["flags"] - counts["flags"]
    same_subject = sums("year", "school", "subject") - sums("year", "room", "subject")
    other_subjects = sums("year", "school") - sums("year", "room") - same_subject
    by_room = _history(counts, ids.assign(who=ids.room))
    by_teacher = _history(counts, ids.assign(who=_teachers(rooms)))
    school_past = _earlier(counts, ids.year, ids.school) - _earlier(counts, ids.year, ids.room)
    return rooms.assign(
        one_other_subject=(others == 1) * 1.0,
        two_other_subjects=(others == 2) * 1.0,
        three_or_more_other_subjects=(others >= 3) * 1.0,
        school_rate_this_subject=same_subject["flags"] / same_subject.tests,
        school_rate_other_subjects=other_subjects["flags"] / other_subjects.tests,
        **by_teacher.where(rooms.teacher_id.notna(), by_room, axis=0),
        school_rate_in_the_past=school_past["flags"] / school_past.tests,
    )


def _numbered(columns: pd.DataFrame) -> pd.Series:
    return columns.groupby(list(columns.columns), dropna=False).ngroup()


def _teachers(rooms: pd.DataFrame) -> pd.Series:
    """An id that several schools use in the same year is taken to be unique only within a school."""
    schools_at_once = rooms.groupby(["teacher_id", "year"], dropna=False).school_id.transform("nunique")
    is_local = schools_at_once.groupby(rooms.teacher_id, dropna=False).transform("max") > 1
    return _numbered(rooms[["teacher_id"]].assign(school=rooms.school_id.where(is_local)))


def _earlier(counts: pd.DataFrame, year: pd.Series, who: pd.Series) -> pd.DataFrame:
    """Each row's sums over all earlier years of the same `who`."""
    yearly = counts.groupby([who, year]).sum()
    return _look_up(yearly.groupby(level=0).cumsum() - yearly, who, year)


def _look_up(sums: pd.DataFrame, *keys: pd.Series) -> pd.DataFrame:
    return sums.reindex(pd.MultiIndex.from_arrays(keys)).reset_index(drop=True)


def _history(counts: pd.DataFrame, ids: pd.DataFrame) -> pd.DataFrame:
    """Missing where `who` has no earlier test. A teacher with several rooms counts once in a subject and year."""
    flagged = counts[["flags"]].groupby([ids.who, ids.year, ids.subject]).max()
    this_subject = _look_up(flagged, ids.who, ids.year - 1, ids.subject)["flags"]
    all_subjects = _look_up(flagged.groupby(level=[0, 1]).sum(), ids.who, ids.year - 1)["flags"]
    past = _earlier(counts, ids.year, ids.who)
    return pd.DataFrame(
        {
            "last_year_this_subject": this_subject,
            "last_year_other_subjects": all_subjects - this_subject,
            "ever_in_the_past": np.sign(past["flags"]).where(past.tests > 0),
        }
    )
