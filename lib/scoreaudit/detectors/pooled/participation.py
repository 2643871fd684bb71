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


def school_years(rooms: pd.DataFrame) -> pd.DataFrame:
    """Counts beside last year's. rooms: the test, school, `n_students` and `n_scored` of whole schools."""
    schools = rooms.groupby(SCHOOL_TEST, as_index=False)[["n_students", "n_scored"]].sum()
    schools = schools.assign(unscored_share=1 - schools.n_scored / schools.n_students)
    before = schools.assign(year=schools.year + 1)
    same_grade = before.rename(columns=lambda name: name if name in SCHOOL_TEST else f"prior_{name}")
    cohorts = before[SCHOOL_TEST].assign(grade=before.grade + 1, prior_cohort=before.n_scored)
    rows = schools.merge(same_grade, on=SCHOOL_TEST, how="left").merge(cohorts, on=SCHOOL_TEST, how="left")
    return rows[rows.prior_n_students.notna() | rows.prior_cohort.notna()]


def participation(schools: pd.DataFrame, fewest: int) -> pd.DataFrame:
    """schools: the `school_years` of one test."""
    rows = schools.sort_values("school_id")

    def counts(name: str, least: int = 0) -> np.ndarray:
        return rows[name].where(rows[name] >= least).to_numpy(float)

    (now, noise), (before, prior_noise) = (
        stabilised_share(counts(f"{when}n_students") - counts(f"{when}n_scored"), counts(f"{when}n_students", fewest))
        for when in ("", "prior_")
    )
    rise = against_ordinary(now - before, noise + prior_noise, [], [], TAIL_DEGREES)
    cohort = counts("prior_cohort", fewest)
    loss = against_ordinary(1 - counts("n_scored") / cohort, LEAST_TURNOVER / cohort, [], [1 / cohort], TAIL_DEGREES)
    judged = rows.assign(unscored_p=rise.p_value, expected_scored=cohort * (1 - loss.expected), cohort_p=loss.p_value)
    return judged.filter(PARTICIPATION.names)
