"""One row per test and room, with the outcomes and the variables that formulas can name. Also Table I."""

import re

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from scoreaudit.detectors.pooled.topics import topic_checks
from scoreaudit.stats.paper.prevalence import mixture_outcome
from scoreaudit.warehouse.schema import ROOM, TEST

IDS = [*TEST, *ROOM, "district_id", "teacher_id"]
MOST_LEVELS = 20


def variable_name(text: str) -> str:
    """`Free lunch=Y` is `free_lunch_y`."""
    name = re.sub(r"\W+", "_", text.casefold()).strip("_")
    return name if re.match(r"[^\W\d]", name) else f"_{name}"


def is_usable(values: pd.Series) -> bool:
    """Numbers, or a category; not an empty column, nor text such as schools' names."""
    return values.notna().any() and (is_numeric_dtype(values) or values.nunique() <= MOST_LEVELS)


def room_variables(
    classrooms: pd.DataFrame, findings: pd.DataFrame, measures: pd.DataFrame, items: pd.DataFrame
) -> pd.DataFrame:
    """From rows of `classrooms`, `classroom_findings`, `classroom_measures` and `items`."""
    keys = [*TEST, *ROOM]
    known = classrooms.merge(findings[[*keys, "status", "p_value", "suspect_items"]], on=keys, how="left")
    known = known.merge(measures[[*keys, "paper_flag"]], on=keys, how="left").sort_values(keys, ignore_index=True)
    prior = known.mean_prior_score.astype(float)
    by_test = [known[name] for name in TEST]
    students_with_prior = known.n_students.where(prior.notna()).groupby(by_test).transform("sum")
    test_mean = (known.n_students * prior).groupby(by_test).transform("sum") / students_with_prior
    grades = known.groupby(["year", *ROOM]).grade.transform("nunique")
    rooms = known[IDS].assign(
        flagged=known.status.map({"flagged": 1.0, "clear": 0.0}).astype(float),
        paper_flag=known.paper_flag.astype(float),
        mixture=mixture_outcome(known.p_value.to_numpy(float)),
        n_students=known.n_students,
        share_scored=known.n_scored / known.n_students,
        prior_achievement=prior - test_mean,
        mixed_grade=((grades > 1) & (known.classroom_id != "")).astype(float),
        filled_endings=(known.filled_endings > 0).astype(float),
        school_size=known.groupby(["year", "subject", "school_id"]).n_students.transform("sum"),
    )
    shares = _composition(known.composition)
    rooms = rooms.join(shares.rename(columns=lambda name: f"{name}_share" if name in rooms else name))
    topics = topic_checks(known, items)
    return rooms.merge(topics[[*keys, "same_topic_pairs"]], on=keys, how="left") if len(topics) else rooms


def _composition(composition: pd.Series) -> pd.DataFrame:
    """A share for each level of each covariate: 0 if the room lacks the level, missing if it lacks the covariate."""
    shares = pd.DataFrame([dict(levels or ()) for levels in composition], dtype=float).sort_index(axis=1)
    for _, levels in shares.columns.groupby([name.partition("=")[0] for name in shares.columns]).items():
        shares[levels] = shares[levels].fillna(0).where(shares[levels].notna().any(axis=1))
    names = [f"share_{variable_name(name)}" for name in shares.columns]
    return shares.T.groupby(names).sum(min_count=1).T if names else shares


def summary_statistics(rooms: pd.DataFrame) -> pd.DataFrame:
    """Rows of `summary_statistics`."""
    variables = {}
    for name, values in rooms.drop(columns=IDS).items():
        if is_numeric_dtype(values):
            variables[name] = values
        elif is_usable(values):
            for level in sorted(values.dropna().unique()):
                variables[f"{name}={level}"] = (values == level).astype(float).where(values.notna())
    table = pd.DataFrame(variables)
    summary = {
        "n_rooms": table.count(),
        "mean": table.mean(),
        "sd": table.std(),
        "mean_flagged": table[rooms.flagged == 1].mean(),
        "mean_clear": table[rooms.flagged == 0].mean(),
    }
    return pd.DataFrame(summary).reset_index(names="variable").assign(position=np.arange(len(variables)) + 1)
