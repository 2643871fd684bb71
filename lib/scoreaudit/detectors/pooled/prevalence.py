"""Table II and the mixture estimate, overall and broken down, with intervals from a bootstrap over schools."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from scoreaudit.settings import Settings
from scoreaudit.stats.arrays import Floats, Ints, group_bounds
from scoreaudit.stats.paper import prevalence as formulas
from scoreaudit.warehouse.schema import ROOM, TEST

BREAKDOWNS = {"year": "year", "grade": "grade", "subject": "subject", "district": "district_id"}
CUTOFF_PAIRS = list(product(formulas.CUTOFFS, formulas.CUTOFFS))
_KEYS = ["breakdown", "level", "school_id"]
NO_ROOMS = {
    "paper": "no room has the paper's measures with both last year's and next year's scores",
    "mixture": "no room has a tampering p-value",
}


@dataclass(frozen=True)
class Method:
    name: str
    unit: str
    cutoffs: list[tuple[float, float]]
    terms: Callable[[pd.DataFrame, Ints, int, float, float], Floats]
    estimate: Callable[[Floats], Floats]


def _paper_terms(
    rooms: pd.DataFrame, unit: Ints, n_subjects: int, answers_cutoff: float, score_cutoff: float
) -> Floats:
    answers, score = rooms.answers_rank.to_numpy(float), rooms.score_rank.to_numpy(float)
    return formulas.paper_terms(
        answers > answers_cutoff, score > score_cutoff, formulas.in_middle(answers), unit, n_subjects
    )


def _linear_terms(
    rooms: pd.DataFrame, unit: Ints, n_subjects: int, answers_cutoff: float, score_cutoff: float
) -> Floats:
    answers, score = rooms.answers_rank.to_numpy(float), rooms.score_rank.to_numpy(float)
    return formulas.linear_terms(answers, answers > answers_cutoff, score > score_cutoff)


def _mixture_terms(rooms: pd.DataFrame, unit: Ints, *unused: float) -> Floats:
    return formulas.mixture_terms(formulas.smallest_p(rooms.p_value.to_numpy(float), unit))


METHODS = [
    Method("paper", "per_test", CUTOFF_PAIRS, _paper_terms, formulas.paper_estimate),
    Method("paper", "any_subject", CUTOFF_PAIRS, _paper_terms, formulas.paper_estimate),
    Method("paper_linear", "per_test", CUTOFF_PAIRS, _linear_terms, formulas.linear_estimate),
    Method("mixture", "per_test", [(np.nan, np.nan)], _mixture_terms, formulas.mixture_estimate),
    Method("mixture", "any_subject", [(np.nan, np.nan)], _mixture_terms, formulas.mixture_estimate),
]


def in_full_tests(rooms: pd.DataFrame) -> pd.Series:
    return (rooms["mode"] == "full") & rooms.answers_rank.notna() & rooms.score_rank.notna()


def school_sums(method: Method, rooms: pd.DataFrame, n_subjects: int) -> pd.DataFrame:
    """A row for each breakdown, level and school, with a column for each pair of cut-offs and term.

    rooms: test, room, district_id, answers_rank, score_rank, mode and p_value, of whole schools.
    """
    rooms = rooms[rooms.p_value.notna() if method.name == "mixture" else in_full_tests(rooms)]
    if rooms.empty:
        return pd.DataFrame(columns=_KEYS)
    rooms = rooms.astype(dict.fromkeys(["subject", "district_id", *ROOM], "category")).sort_values([*TEST, *ROOM])
    if method.unit == "per_test":
        unit, units, n_subjects = np.arange(len(rooms)), rooms, 1
    else:
        unit = rooms.groupby(["year", "grade", *ROOM], observed=True).ngroup().to_numpy()
        units = rooms.iloc[np.unique(unit, return_index=True)[1]]
    terms = np.hstack([method.terms(rooms, unit, n_subjects, *cutoffs) for cutoffs in method.cutoffs])
    by_unit, parts = pd.DataFrame(terms, units.index, dtype=float).add_prefix("term_"), []
    for breakdown, column in {"": None, **BREAKDOWNS}.items():
        if (method.unit, breakdown) != ("any_subject", "subject"):
            levels = (units[column] if column else pd.Series("", units.index)).rename("level")
            sums = by_unit.groupby([levels, units.school_id], observed=True).sum().reset_index()
            parts.append(sums.astype({"level": str, "school_id": str}).assign(breakdown=breakdown))
    return pd.concat(parts, ignore_index=True)


def estimates(method: Method, sums: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """One method's rows of `prevalence`, from the `school_sums` of all schools."""
    parts = []
    for breakdown, schools in sums.sort_values(_KEYS).groupby("breakdown"):
        rows = _with_intervals(method, schools, settings)
        if breakdown:
            parts.append(rows.assign(scope=f"{method.unit}:{breakdown}=" + rows.level, breakdown=breakdown))
        else:
            parts.append(rows.assign(scope=method.unit, level=None))
    if not parts:
        rows = pd.DataFrame(method.cutoffs, columns=["answers_cutoff", "score_cutoff"])
        note = NO_ROOMS[method.name.removesuffix("_linear")]
        parts = [rows.assign(scope=method.unit, n_rooms=0, n_schools=0, note=note)]
    return pd.concat(parts, ignore_index=True).assign(method=method.name, unit=method.unit)


def _with_intervals(method: Method, schools: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """schools: the sums of one breakdown, sorted by level."""
    codes, levels = pd.factorize(schools.level)
    bounds = group_bounds(codes)
    sums = schools.filter(like="term_").to_numpy().reshape(len(schools), len(method.cutoffs), -1)
    n_schools, n_pairs = np.diff(bounds), len(method.cutoffs)
    totals = np.add.reduceat(sums, bounds[:-1])
    found, limits = method.estimate(totals), np.full((2, len(totals), n_pairs), np.nan)
    enough = n_schools >= settings.research.min_schools
    for level in np.flatnonzero(enough):
        rng = np.random.default_rng([settings.seed, n_schools[level]])
        weights = formulas.school_weights(n_schools[level], settings.research.replicates, rng)
        own = sums[bounds[level] : bounds[level + 1]]
        own = own[np.lexsort(own.reshape(len(own), -1).T.round(6))]  # a school's weight must not follow its id
        replicates = np.tensordot(weights, own, 1)
        limits[:, level] = np.quantile(method.estimate(replicates), [0.025, 0.975], axis=0)
    # With no unusual room to resample, the rule of three says how many could have been missed.
    margin = np.where(limits[0] == limits[1], 3 / totals[..., 0], 0)
    limits = np.clip([limits[0] - margin, limits[1] + margin], 0 if method.name == "mixture" else -1, 1)
    notes = {
        "too few rooms have ANSWERS between the 50th and 75th percentiles": np.isnan(found),
        f"no interval from fewer than {settings.research.min_schools} schools": ~enough[:, None],
    }
    answers_cutoffs, score_cutoffs = np.tile(method.cutoffs, (len(totals), 1)).T
    return pd.DataFrame(
        {
            "level": np.repeat(levels.to_numpy(), n_pairs),
            "answers_cutoff": answers_cutoffs,
            "score_cutoff": score_cutoffs,
            "estimate": found.ravel(),
            "ci_low": limits[0].ravel(),
            "ci_high": limits[1].ravel(),
            "n_rooms": totals[..., 0].ravel().astype(int),
            "n_schools": np.repeat(n_schools, n_pairs),
            "note": np.select(list(notes.values()), np.array(list(notes), object), np.array(None)).ravel(),
        }
    )
