"""Table II and the mixture estimate, overall and broken down, with intervals from a bootstrap over schools."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scoreaudit.settings import Settings
from scoreaudit.stats.arrays import Floats, Ints, group_bounds
from scoreaudit.stats.paper import prevalence as formulas
from scoreaudit.warehouse.schema import ROOM, TEST

BREAKDOWNS = {"year": "year", "grade": "grade", "subject": "subject", "district": "district_id"}
CUTOFF_PAIRS = list(product(formulas.CUTOFFS, formulas.CUTOFFS))
NO_ROOMS = {
    "paper": "no room has the paper's measures with both last year's and next year's scores",
    "mixture": "no room has a tampering p-value",
}


@dataclass(frozen=True)
class _Method:
    name: str
    unit: str
    cutoffs: list[tuple[float, float]]
    terms: Callable[[pd.DataFrame, Ints, float, float], Floats]
    estimate: Callable[[Floats], Floats]


def _paper_terms(rooms: pd.DataFrame, unit: Ints, answers_cutoff: float, score_cutoff: float) -> Floats:
    answers, score = rooms.answers_rank.to_numpy(float), rooms.score_rank.to_numpy(float)
    return formulas.paper_terms(answers > answers_cutoff, score > score_cutoff, formulas.in_middle(answers), unit)


def _linear_terms(rooms: pd.DataFrame, unit: Ints, answers_cutoff: float, score_cutoff: float) -> Floats:
    answers, score = rooms.answers_rank.to_numpy(float), rooms.score_rank.to_numpy(float)
    return formulas.linear_terms(answers, answers > answers_cutoff, score > score_cutoff)


def _mixture_terms(rooms: pd.DataFrame, unit: Ints, *no_cutoffs: float) -> Floats:
    return formulas.mixture_terms(formulas.smallest_p(rooms.p_value.to_numpy(float), unit))


METHODS = [
    _Method("paper", "per_test", CUTOFF_PAIRS, _paper_terms, formulas.paper_estimate),
    _Method("paper", "any_subject", CUTOFF_PAIRS, _paper_terms, formulas.paper_estimate),
    _Method("paper_linear", "per_test", CUTOFF_PAIRS, _linear_terms, formulas.linear_estimate),
    _Method("mixture", "per_test", [(np.nan, np.nan)], _mixture_terms, formulas.mixture_estimate),
    _Method("mixture", "any_subject", [(np.nan, np.nan)], _mixture_terms, formulas.mixture_estimate),
]


def in_full_tests(rooms: pd.DataFrame) -> pd.Series:
    return (rooms["mode"] == "full") & rooms.answers_rank.notna() & rooms.score_rank.notna()


def prevalence(rooms: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Rows of `prevalence`. rooms: test, room, district_id, answers_rank, score_rank, mode and p_value."""
    rooms = rooms.astype(dict.fromkeys(["subject", "district_id", *ROOM], "category")).sort_values([*TEST, *ROOM])
    usable = {"paper": rooms[in_full_tests(rooms)], "mixture": rooms[rooms.p_value.notna()]}
    parts = []
    for method in METHODS:
        source = method.name.removesuffix("_linear")
        if len(usable[source]):
            rows = pd.concat(_estimates(method, usable[source], settings), ignore_index=True)
        else:
            rows = pd.DataFrame(method.cutoffs, columns=["answers_cutoff", "score_cutoff"])
            rows = rows.assign(scope=method.unit, n_rooms=0, n_schools=0, note=NO_ROOMS[source])
        parts.append(rows.assign(method=method.name, unit=method.unit))
    return pd.concat(parts, ignore_index=True)


def _estimates(method: _Method, rooms: pd.DataFrame, settings: Settings) -> Iterator[pd.DataFrame]:
    if method.unit == "per_test":
        unit, units = np.arange(len(rooms)), rooms
    else:
        unit = rooms.groupby(["year", "grade", *ROOM], observed=True).ngroup().to_numpy()
        units = rooms.iloc[np.unique(unit, return_index=True)[1]]
    groupings = {"": _Grouping(pd.Series("", units.index), units.school_id)}
    for breakdown, column in BREAKDOWNS.items():
        if units[column].notna().any() and (method.unit, breakdown) != ("any_subject", "subject"):
            groupings[breakdown] = _Grouping(units[column], units.school_id)
    sums = defaultdict(list)
    for cutoffs in method.cutoffs:
        terms = method.terms(rooms, unit, *cutoffs)
        for name, grouping in groupings.items():
            sums[name].append(grouping.by_school @ terms)
    for name, grouping in groupings.items():
        rows = _with_intervals(method, grouping, np.stack(sums[name], axis=1), settings)
        yield (
            rows.assign(scope=f"{method.unit}:{name}=" + rows.level, breakdown=name)
            if name
            else rows.assign(scope=method.unit, level=None)
        )


class _Grouping:
    """Sums units' terms for each level of a breakdown and each school; units with no level are left out."""

    def __init__(self, levels: pd.Series, schools: pd.Series) -> None:
        level, self.levels = pd.factorize(levels, sort=True)
        known, n_schools = np.flatnonzero(level >= 0), len(schools.cat.categories)
        cells, cell = np.unique(level[known] * n_schools + schools.cat.codes.to_numpy()[known], return_inverse=True)
        self.by_school = csr_array((np.ones(len(known)), (cell, known)), shape=(len(cells), len(level)))
        self.bounds = group_bounds(cells // n_schools)


def _with_intervals(method: _Method, grouping: _Grouping, sums: Floats, settings: Settings) -> pd.DataFrame:
    """sums: (schools of each level in turn, pairs of cut-offs, terms)."""
    n_schools, n_pairs = np.diff(grouping.bounds), len(method.cutoffs)
    totals = np.add.reduceat(sums, grouping.bounds[:-1])
    estimates, limits = method.estimate(totals), np.full((2, len(totals), n_pairs), np.nan)
    enough = n_schools >= settings.research.min_schools
    for level in np.flatnonzero(enough):
        rng = np.random.default_rng([settings.seed, n_schools[level]])
        weights = formulas.school_weights(n_schools[level], settings.research.replicates, rng)
        replicates = np.tensordot(weights, sums[grouping.bounds[level] : grouping.bounds[level + 1]], 1)
        limits[:, level] = np.quantile(method.estimate(replicates), [0.025, 0.975], axis=0)
    # With no unusual room to resample, the rule of three says how many could have been missed.
    margin = np.where(limits[0] == limits[1], 3 / totals[..., 0], 0)
    limits = np.clip([limits[0] - margin, limits[1] + margin], 0 if method.name == "mixture" else -1, 1)
    notes = {
        "too few rooms have ANSWERS between the 50th and 75th percentiles": np.isnan(estimates),
        f"no interval from fewer than {settings.research.min_schools} schools": ~enough[:, None],
    }
    answers_cutoffs, score_cutoffs = np.tile(method.cutoffs, (len(totals), 1)).T
    return pd.DataFrame(
        {
            "level": np.repeat([str(level) for level in grouping.levels], n_pairs),
            "answers_cutoff": answers_cutoffs,
            "score_cutoff": score_cutoffs,
            "estimate": estimates.ravel(),
            "ci_low": limits[0].ravel(),
            "ci_high": limits[1].ravel(),
            "n_rooms": totals[..., 0].ravel().astype(int),
            "n_schools": np.repeat(n_schools, n_pairs),
            "note": np.select(list(notes.values()), np.array(list(notes), object), np.array(None)).ravel(),
        }
    )
