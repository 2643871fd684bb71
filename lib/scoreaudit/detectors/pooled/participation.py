"""Jumps in the number of a school's students who were not tested."""

import numpy as np
import pandas as pd

from scoreaudit.stats.groups.gains import stabilised_share
from scoreaudit.stats.groups.ordinary_spread import against_ordinary
from scoreaudit.warehouse.schema import TEST
from scoreaudit.warehouse.tables.signals import PARTICIPATION

SCHOOL_TEST = [*TEST, "school_id"]
TAIL_DEGREES = 5  # boundaries move and programmes close, so ordinary enrolment has very heavy tails
LEAST_TURNOVER = 0.02  # variance per student of a cohort's size a year on


def participation(rooms: pd.DataFrame, fewest: int) -> pd.DataFrame:
    """rooms: the test, school, `n_students` and `n_scored` of every room on file."""
    schools = rooms.groupby(SCHOOL_TEST, as_index=False)[["n_students", "n_scored"]].sum()
    schools = schools.assign(unscored_share=1 - schools.n_scored / schools.n_students)
    before = schools.assign(year=schools.year + 1)
    same_grade = before[[*SCHOOL_TEST, "n_students", "n_scored", "unscored_share"]].set_index(SCHOOL_TEST)
    cohorts = before.assign(grade=before.grade + 1).set_index(SCHOOL_TEST).n_scored.rename("prior_cohort")
    rows = schools.join(same_grade.add_prefix("prior_"), on=SCHOOL_TEST).join(cohorts, on=SCHOOL_TEST)
    rows = rows[rows.prior_n_students.notna() | rows.prior_cohort.notna()].sort_values(SCHOOL_TEST)
    judged = [_judged(test, fewest) for _, test in rows.groupby(TEST)]
    return pd.concat(judged or [rows], ignore_index=True).filter(PARTICIPATION.names)


def _judged(rows: pd.DataFrame, fewest: int) -> pd.DataFrame:
    def counts(name: str, least: int = 0) -> np.ndarray:
        return rows[name].where(rows[name] >= least).to_numpy(float)

    (now, noise), (before, prior_noise) = (
        stabilised_share(counts(f"{when}n_students") - counts(f"{when}n_scored"), counts(f"{when}n_students", fewest))
        for when in ("", "prior_")
    )
    rise = against_ordinary(now - before, noise + prior_noise, [], [], TAIL_DEGREES)
    cohort = counts("prior_cohort", fewest)
    loss = against_ordinary(1 - counts("n_scored") / cohort, LEAST_TURNOVER / cohort, [], [1 / cohort], TAIL_DEGREES)
    return rows.assign(unscored_p=rise.p_value, expected_scored=cohort * (1 - loss.expected), cohort_p=loss.p_value)
