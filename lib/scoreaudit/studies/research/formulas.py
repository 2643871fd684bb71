"""Regression formulas. patsy parses the operators and codes the categories, but nothing is ever evaluated as Python."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pandas as pd
import patsy
from pandas.api.types import is_numeric_dtype

from scoreaudit.errors import InputError

MOST_CHARACTERS, MOST_PRODUCTS, MOST_COLUMNS = 2000, 10, 100
_NAME = r"[^\W\d]\w*"
_FACTOR = re.compile(rf"(?P<function>C|log|I)\((?P<inner>{_NAME})(?:\*\*(?P<power>[2-9]))?\)|(?P<plain>{_NAME})")
_GRAMMAR = "Use names, C(name), log(name) and I(name**2), joined by + * : and brackets; fixed effects follow |"


@dataclass(frozen=True)
class Formula:
    """Such as `probation * prior_achievement + C(subject) | school_id^year`."""

    text: str
    terms: tuple[tuple[str, ...], ...]  # each a product of factors
    fixed_effects: tuple[tuple[str, ...], ...]  # each a combination of variables

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term))

    @property
    def variables(self) -> list[str]:
        in_effects = [name for effect in self.fixed_effects for name in effect]
        return list(dict.fromkeys([*(_parts(factor)[1] for factor in self.factors), *in_effects]))


def parse_formula(text: str) -> Formula:
    outcome, _, model = text.rpartition("~")
    if outcome.strip() not in ("", "flag"):
        raise InputError(f"--formula: '{outcome.strip()}' cannot be the outcome. Start with `flag ~`; --flag picks it.")
    terms, _, effects = model.partition("|")
    squeezed = re.sub(r"\s*([()*^])\s*", r"\1", " ".join(terms.split())).replace("^", "**")
    operators = _FACTOR.sub("x", squeezed)
    if len(text) > MOST_CHARACTERS or operators.count("*") + operators.count(":(") > MOST_PRODUCTS:
        raise InputError(f"--formula: the limits are {MOST_CHARACTERS} characters and {MOST_PRODUCTS} products.")
    unreadable = InputError(f"--formula: cannot read '{terms.strip()}'. {_GRAMMAR}.")
    if not re.fullmatch(r"[x+*:() -]+", operators) or "**" in operators:
        raise unreadable
    try:
        parsed = patsy.ModelDesc.from_formula(squeezed).rhs_termlist
    except (patsy.PatsyError, RecursionError):
        raise unreadable from None
    products = tuple(
        tuple(factor.code.replace(" ** ", "**") for factor in term.factors) for term in parsed if term.factors
    )
    if not products or not all(_FACTOR.fullmatch(factor) for product in products for factor in product):
        raise unreadable
    fixed = tuple(parse_combination(effect, "--formula") for effect in effects.split("+")) if effects.strip() else ()
    return Formula(" ".join(model.split()), products, fixed)


def parse_combination(text: str, place: str) -> tuple[str, ...]:
    """`school_id^year` is each school in each year."""
    names = tuple(name.strip().casefold() for name in re.split(r"[\^:*]", text))
    if not all(re.fullmatch(_NAME, name) for name in names):
        raise InputError(
            f"{place}: cannot read '{text.strip()}'. Give a name, or names joined by ^ as in school_id^year."
        )
    return names


def require(names: Iterable[str], rooms: pd.DataFrame, place: str) -> None:
    for name in names:
        if name not in rooms:
            close = get_close_matches(name, list(rooms.columns), n=1)
            hint = f" (the nearest is '{close[0]}')" if close else ""
            raise InputError(
                f"{place}: there is no variable '{name}'{hint}. Supply it with --variables, or use one of: "
                f"{', '.join(rooms.columns)}."
            )


def design_matrix(formula: Formula, rooms: pd.DataFrame) -> pd.DataFrame:
    """A column for each coefficient, without the constant. rooms: with no missing values."""
    values = {factor: _values(factor, rooms) for factor in formula.factors}
    widths = {name: len(value.cat.categories) for name, value in values.items() if value.dtype == "category"}
    sizes = {term: np.prod([float(widths.get(factor, 1)) for factor in term]) for term in formula.terms}
    if sum(sizes.values()) > MOST_COLUMNS:
        raise InputError(
            f"--formula: more than {MOST_COLUMNS} coefficients, most of them from "
            f"'{':'.join(max(sizes, key=sizes.__getitem__))}'. Make a category with many levels a fixed effect."
        )
    terms = [patsy.Term([patsy.LookupFactor(factor) for factor in term]) for term in ((), *formula.terms)]
    matrix = patsy.dmatrix(patsy.ModelDesc([], terms), values, NA_action="raise")
    return pd.DataFrame(np.asarray(matrix)[:, 1:], columns=matrix.design_info.column_names[1:])


def _parts(factor: str) -> tuple[str | None, str, int]:
    match = _FACTOR.fullmatch(factor)
    assert match
    return match["function"], (match["inner"] or match["plain"]).casefold(), int(match["power"] or 1)


def _values(factor: str, rooms: pd.DataFrame) -> pd.Series:
    function, name, power = _parts(factor)
    values = rooms[name]
    if function == "C" or not (function or is_numeric_dtype(values)):
        categories = values.astype("category").cat.remove_unused_categories()
        # One level is a constant, which is then reported as such; as a category it would have no column.
        return categories if len(categories.cat.categories) > 1 else pd.Series(1.0, values.index)
    if not is_numeric_dtype(values):
        raise InputError(f"--formula: {factor}: '{name}' holds text. Use it as it is, or give numbers.")
    if function == "log" and (values <= 0).any():
        raise InputError(f"--formula: {factor}: '{name}' is zero or less in some rooms. Use it without log.")
    values = values.astype(float) ** power
    return np.log(values) if function == "log" else values
