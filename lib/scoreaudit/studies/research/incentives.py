"""Table V: flags against room, school and policy variables."""

from collections.abc import Sequence

import pandas as pd

from scoreaudit.errors import InputError
from scoreaudit.studies.research.formulas import Formula, parse_formula, require
from scoreaudit.studies.research.regression import regress
from scoreaudit.studies.research.rooms import IDS, is_usable

DERIVED = ["prior_achievement", "mixed_grade", "share_scored", "n_students", "I(n_students**2)", "I(n_students**3)"]


def default_formulas(rooms: pd.DataFrame, supplied: Sequence[str]) -> list[Formula]:
    """The paper's columns 1, 2 and 4: the supplied variables; times prior achievement; within a school and year."""
    supplied = [name for name in supplied if is_usable(rooms[name])]
    has_prior = rooms.prior_achievement.notna().any()
    terms = [*supplied, *(DERIVED if has_prior else DERIVED[1:])]
    products = [f"{name}:prior_achievement" for name in supplied if has_prior]
    texts = [
        f"{' + '.join(terms)} | year^grade^subject",
        f"{' + '.join([*terms, *products])} | year^grade^subject",
        f"{' + '.join([*terms, *products])} | school_id^year + grade^subject",
    ]
    return [parse_formula(text) for text in dict.fromkeys(texts)]


def incentives(
    rooms: pd.DataFrame, outcomes: Sequence[str], formulas: Sequence[Formula], cluster: Sequence[str] = ("school_id",)
) -> pd.DataFrame:
    """Rows of `incentives`, a model for each formula. rooms: from `room_variables`, with the user's variables."""
    for place, names in [("--cluster", cluster), *(("--formula", formula.variables) for formula in formulas)]:
        require(names, rooms, place)
        if empty := [name for name in names if rooms[name].isna().all()]:
            raise InputError(f"{place}: '{empty[0]}' has no value in any room. Leave it out, or supply its values.")
    results = [
        regress(rooms, outcome, formula, cluster).assign(model=number)
        for outcome in outcomes
        for number, formula in enumerate(formulas, 1)
    ]
    return pd.concat(results, ignore_index=True)


def add_variables(rooms: pd.DataFrame, variables: pd.DataFrame, file: str) -> pd.DataFrame:
    """Join a user's variables on whichever of the rooms' ids they have. variables: indexed by line of the file."""
    keys = [name for name in IDS if name in variables]
    names = [name for name in variables if name not in IDS]
    if not keys or not names:
        raise InputError(f"{file}: header: give at least one variable, and one or more of {', '.join(IDS)}.")
    if taken := [name for name in names if name in rooms]:
        raise InputError(f"{file}: header: there is already a variable '{taken[0]}'. Rename the column.")
    variables = variables.assign(**{key: with_lost_zeros(variables[key], rooms[key]) for key in keys if "_id" in key})
    variables = variables.fillna({"classroom_id": ""}).drop_duplicates()
    for problem, is_bad in {
        f"one of {', '.join(keys)} is empty. Fill it in": variables[keys].isna().any(axis=1),
        f"an earlier line has the same {', '.join(keys)} but other values. Keep one": variables.duplicated(keys),
    }.items():
        if is_bad.any():
            raise InputError(f"{file}: line {is_bad.idxmax()}: {problem}.")
    joined = rooms.merge(variables, on=keys, how="left", indicator="was matched")
    if (joined.pop("was matched") != "both").all():
        raise InputError(f"{file}: no line matches any room on {', '.join(keys)}. Write them as in the responses.")
    return joined


def with_lost_zeros(ids: pd.Series, known: pd.Series) -> pd.Series:
    """Spreadsheets drop leading zeros. An id that is not on file gets them back if just one known id fits."""
    candidates = pd.Series(known.dropna().unique(), dtype=object)
    candidates.index = pd.Index([text.lstrip("0") for text in candidates])
    restored = ids.map(lambda text: text.lstrip("0"), na_action="ignore").map(
        candidates[~candidates.index.duplicated(keep=False)]
    )
    return ids.where(ids.isin(candidates) | restored.isna(), restored)
