"""Put a test's rows in order, give each student a comparable score, and cut the test into bundles of whole schools."""

import math
from operator import methodcaller

import numpy as np
import pandas as pd
import pyarrow as pa

from scoreaudit.settings import Settings
from scoreaudit.sheets.faults import find_faults, without_faults
from scoreaudit.sheets.forms import Forms
from scoreaudit.sheets.mending import with_points_as_given, with_unchanged_firsts
from scoreaudit.sheets.met import Scoring
from scoreaudit.sheets.records import Lists, compacted, release_memory
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.arrays import Floats, Ints, chunks
from scoreaudit.stats.irt.quick_ability import quick_abilities
from scoreaudit.warehouse.schema import ROOM, TEXT, TestId
from scoreaudit.warehouse.tables.inputs import RESPONSES

STUDENTS_PER_BUNDLE = 20_000
FEWEST_TO_STANDARDISE_A_FORM = 30

STUDENT_COLUMNS = [
    *ROOM,
    *("student_id", "district_id", "teacher_id", "form", "answers", "first_answers", "wrong_to_right", "seconds"),
    *("met", "sessions", "scale_score", "sex", "race", "free_lunch", "accommodations", "language"),
]


def other_covariates(settings: Settings) -> list[str]:
    """The covariates that `responses` keeps in its map, and a sheet as columns."""
    return [name for name in settings.paper.covariates if name not in RESPONSES.names]


def bundle_count(n_students: int) -> int:
    return max(1, math.ceil(n_students / STUDENTS_PER_BUNDLE))


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Text and lists stay in Arrow's buffers: a Python object per cell would cost more than most statistics."""
    return table.to_pandas(
        types_mapper=lambda kind: pd.ArrowDtype(kind) if kind == TEXT or pa.types.is_nested(kind) else None
    )


def make_sheet(
    test: TestId, rows: pa.Table, items: pd.DataFrame, settings: Settings
) -> tuple[Sheet, list[dict[str, object]]]:
    """rows: the test's responses, in any order; items: its rows of `items`. Also returns its `data_faults`."""
    in_order = methodcaller("sort_by", [(name, "ascending") for name in (*ROOM, "student_id")])
    for step in (compacted, pa.Table.combine_chunks, in_order):  # so that no more than two copies are ever held
        rows = step(rows)
        release_memory()
    students = to_frame(rows)
    new_school = _changes(students.school_id)
    students["school"] = new_school.cumsum(dtype=np.int32)
    students["room"] = (new_school | _changes(students.classroom_id)).cumsum(dtype=np.int32)
    forms = Forms(items.sort_values(["form", "position"], ignore_index=True))
    form = forms.numbers(students.form)
    forms = forms.with_option_counts(students.answers, form)
    forms = _with_most_points(Sheet(test, students, forms))
    students = with_points_as_given(with_unchanged_firsts(students, forms.width), forms, form)
    faults = find_faults(Sheet(test, students, forms))
    students = without_faults(faults)
    students["score"] = _comparable_scores(students, forms, form, settings)
    return Sheet(test, students, forms), faults.rows


def bundle_rows(sheet: Sheet) -> list[slice]:
    """At most `bundle_count` slices of about equal size."""
    schools = sheet.students.school.to_numpy()
    even_cuts = np.linspace(0, len(sheet), bundle_count(len(sheet)), endpoint=False).astype(int)
    starts = np.unique(np.searchsorted(schools, schools[even_cuts])).tolist()
    return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], len(sheet)], strict=True)]


def _with_most_points(sheet: Sheet) -> Forms:
    """Where the key does not say what an item can earn, take the most that anybody did."""
    rows, bank = sheet.forms.rows, sheet.forms.bank
    seen = np.ones(len(bank) + 1, np.int8)
    if ((bank.status == "constructed") | sheet.forms.is_bank)[bank.max_points.isna()].any():
        for met in (part.met for part in sheet.in_chunks()):
            np.maximum.at(seen, met.items, met.points)
    found = np.append(seen[:-1], 1)[pd.Index(bank.item_id).get_indexer(rows.item_id)]
    return Forms(rows.assign(max_points=rows.max_points.astype(float).fillna(pd.Series(found, rows.index)).astype(int)))


def _changes(values: pd.Series) -> np.ndarray:
    return np.diff(pd.factorize(values)[0], prepend=-1) != 0


def _comparable_scores(students: pd.DataFrame, forms: Forms, form: Ints, settings: Settings) -> Floats:
    """The scale score or, without one, the number right; on a bank, an ability."""
    has_answers = students["met" if forms.is_bank else "answers"].notna().to_numpy()
    reported = students.scale_score.to_numpy(float)
    standardise = settings.scores == "standardised"
    scores = _z_scores(reported) if standardise else reported
    unscored = np.isnan(reported) & has_answers
    # As reported, numbers right and scale scores cannot share a column.
    if not unscored.any() or (not standardise and np.isfinite(reported).any()):
        return scores
    if forms.is_bank:
        abilities = _abilities(forms.bank, students.met)
        return np.where(unscored, _z_scores(abilities) if standardise else abilities, scores)
    points = np.concatenate([forms.points(students.answers[rows], form[rows]) for rows in chunks(len(form), 50_000)])
    return np.where(unscored, _z_scores_within_forms(points, form, forms) if standardise else points, scores)


def _abilities(bank: pd.DataFrame, met: pd.Series) -> Floats:
    if bank.empty:
        return np.full(len(met), np.nan)
    scoring = Scoring(Lists(met), bank)
    items, points = scoring.by_student([("items", scoring.items), ("points", scoring.marked()[1])]).values()
    middle_step = bank.steps.explode().astype(float).groupby(level=0).mean()
    a, b, c = (bank[name].astype(float).fillna(usual) for name, usual in (("a", 1), ("b", middle_step), ("c", 0)))
    return quick_abilities(items, points, *(each.to_numpy() for each in (bank.max_points, a, b, c)))


def _z_scores_within_forms(points: Floats, form: Ints, forms: Forms) -> Floats:
    """A form with few students says little about its own difficulty, so they are set against the whole test."""
    counted = forms.rows[forms.rows.status.isin(["scored", "constructed", "credited"])]
    lengths = np.bincount(forms.names.get_indexer(counted.form), minlength=len(forms.names))
    scores = _z_scores(points / np.maximum(lengths, 1)[form])
    for number in np.flatnonzero(np.bincount(form[np.isfinite(points)]) >= FEWEST_TO_STANDARDISE_A_FORM):
        scores[form == number] = _z_scores(points[form == number])
    return scores


def _z_scores(values: Floats) -> Floats:
    known = values[np.isfinite(values)]
    if len(known) < 2 or known.min() == known.max():
        return np.full(len(values), np.nan)
    return (values - known.mean()) / known.std(ddof=1)
