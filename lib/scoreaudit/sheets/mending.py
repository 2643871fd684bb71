"""Make a test's rows say all that they imply, once, so that every bundle reads them alike."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scoreaudit.sheets.forms import Forms, string_bytes
from scoreaudit.sheets.met import Scoring, columns_of
from scoreaudit.sheets.records import Lists
from scoreaudit.stats.arrays import Ints
from scoreaudit.warehouse.schema import TEXT

MOST_UNCHANGED = 0.05  # of first answers, where only those that were changed are on file
_LOOKED_AT = 2_000


def with_points_as_given(students: pd.DataFrame, forms: Forms, form: Ints) -> pd.DataFrame:
    """The strings, with a mark that earns the points in `met` wherever their own does not."""
    given = Lists(students.met)
    if forms.is_bank or not len(given.values):
        return students
    scoring = Scoring(given, forms.bank)
    column = columns_of(forms, form[given.student], scoring.items)
    at, is_choice = (form[given.student], column), scoring.items < len(forms.items)
    for prefix in ("", "first_"):
        strings = students[f"{prefix}answers"]
        characters, points = string_bytes(strings, forms.width).copy(), scoring.marked(prefix)[1]
        marks = characters[given.student, column]
        right, wrong = forms.key_marks[at][:, 0], np.uint8(ord("*" if forms.knows_options else "0"))
        is_keyed = (forms.key_marks[at] == marks[:, None]).any(axis=1)
        differs = (
            (given.numbers(f"{prefix}points", np.int8(-1)) >= 0) & (is_keyed != (points > 0)) & (marks != ord("."))
        )
        due = np.where(is_choice, np.where(points > 0, right, wrong), np.minimum(points, 9) + np.int8(ord("0")))
        cells = np.where(is_choice, differs, points >= 0) & (column >= 0) & (due != marks)
        if cells.any():
            characters[given.student[cells], column[cells]] = due[cells]
            whole = pa.array(characters.view(f"S{forms.width}").ravel()).cast(TEXT)
            students = students.assign(**{strings.name: _column(pc.if_else(pa.array(strings.isna()), None, whole))})
    return students


def with_unchanged_firsts(students: pd.DataFrame, width: int) -> pd.DataFrame:
    """Some vendors give a first answer only where it was changed. A student who has none then changed nothing."""
    has_strings = students.first_answers.notna().to_numpy()
    if has_strings.any():
        some = students.iloc[np.flatnonzero(has_strings)[:: 1 + has_strings.sum() // _LOOKED_AT]]
        first, final = (string_bytes(some[name], width) for name in ("first_answers", "answers"))
        if _are_changes((first == final)[~np.isin(first, list(b".-"))]):
            students = students.assign(first_answers=students.first_answers.where(has_strings, students.answers))
    given = Lists(students.met)
    if given.has("first_response") or given.has("first_points"):
        name = "response" if given.has("first_response") else "points"
        if _are_changes(pc.equal(given[f"first_{name}"], given[name]).drop_null().to_numpy()):
            has_first = pc.or_(given["first_response"].is_valid(), given["first_points"].is_valid())
            filled = {
                f"first_{name}": pc.if_else(has_first, given[f"first_{name}"], given[name])
                for name in ("response", "points")
            }
            students = students.assign(met=_column(given.with_fields(filled)))
    return students


def _are_changes(is_same: np.ndarray) -> bool:
    return len(is_same) * MOST_UNCHANGED >= max(is_same.sum(), 1)


def _column(values: pa.Array) -> pd.arrays.ArrowExtensionArray:
    return pd.arrays.ArrowExtensionArray(values)
