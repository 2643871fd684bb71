"""Sheets made from a real one: its students in artificial rooms, or copies of its rooms with something planted."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from scoreaudit.sheets.forms import string_bytes
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.answers import LETTERS
from scoreaudit.stats.arrays import Bools, Floats, Ints, group_means
from scoreaudit.studies.simulate.planting import PLANTINGS, SCENARIOS
from scoreaudit.studies.validation.one_student import ONE_STUDENT, plant_in_student
from scoreaudit.warehouse.schema import ROOM, TEXT

PLANTED = [*SCENARIOS, "good_teacher", "copier", *ONE_STUDENT]
LASTING_SHARE = 0.5  # of a good teacher's gain, next year
_PLACEMENT = [*ROOM, "district_id", "teacher_id", "school", "room"]


def shuffled(sheet: Sheet, rng: Generator) -> Sheet:
    """The same rooms, filled with students drawn at random."""
    students = sheet.take(rng.permutation(len(sheet))).students
    return Sheet(sheet.test, students.assign(**sheet.students[_PLACEMENT]), sheet.forms)


def planted(sheet: Sheet, rooms: Ints, scenarios: list[str], rng: Generator) -> Sheet:
    """A copy of each of these rooms with its scenario, as a school of its own that no real school's id can match."""
    sizes = np.diff(sheet.room_bounds)[rooms]
    copy = sheet.take(np.concatenate([np.arange(*sheet.room_bounds[room : room + 2]) for room in rooms]))
    number = np.repeat(np.arange(len(rooms)), sizes)
    key, letters = _key_letters(copy), copy.letters.copy()
    seconds = copy.students.seconds.tolist()
    for room, name in enumerate(scenarios):
        rows = np.flatnonzero((number == room) & copy.answered)
        if name in ONE_STUDENT:
            student = int(rng.choice(rows))
            letters[student], seconds[student] = plant_in_student(copy, student, key[student], name, rng)
        else:
            letters[rows] = PLANTINGS[name](letters[rows], key[rows], rng)
    is_changed, scenario = letters != copy.letters, np.array(scenarios)[number]
    is_tampered, students = np.isin(scenario, list(SCENARIOS)), copy.students
    right = copy.forms.answers(letters, copy.form).right
    gain = _score_for(sheet, right.sum(axis=1)) - _score_for(sheet, copy.answers.right.sum(axis=1))
    changes = {
        "school_id": pd.array([f"\0{room}" for room in number], pd.ArrowDtype(TEXT)),
        "school": sheet.students.school.max() + 1 + number,
        "room": number,
        "answers": _rewritten(copy, students.answers, letters, is_changed),
        # A teacher erases; a child who knows or copies the answer marks it the first time.
        "first_answers": _rewritten(copy, students.first_answers, letters, is_changed & ~is_tampered[:, None]),
        "wrong_to_right": students.wrong_to_right + (right & is_changed).sum(axis=1) * is_tampered,
        "seconds": pd.array(seconds, students.seconds.dtype),
        "score": students.score + gain,
    }
    if (next_score := f"next:{sheet.test.subject}") in students:
        changes[next_score] = students[next_score] + LASTING_SHARE * gain * (scenario == "good_teacher")
    return Sheet(sheet.test, students.assign(**changes), sheet.forms)


def _key_letters(sheet: Sheet) -> Ints:
    """A right letter for each cell: the student's own, if it is one of several that are accepted."""
    key = sheet.letters.copy()
    is_settled = sheet.answers.right.copy()
    for letter in range(sheet.answers.n_options):
        is_right = sheet.forms.answers(np.full_like(key, letter), sheet.form).right & ~is_settled
        key[is_right], is_settled = letter, is_settled | is_right
    return key


def _score_for(sheet: Sheet, number_right: Ints) -> Floats:
    """The mean score of the real students with that many right."""
    real = sheet.answers.right.sum(axis=1)
    means = group_means(np.where(sheet.answered, sheet.students.score, np.nan), real, int(real.max()) + 1)
    known = np.flatnonzero(np.isfinite(means))
    return np.interp(number_right, known, means[known]) if len(known) else np.zeros(len(number_right))


def _rewritten(sheet: Sheet, strings: pd.Series, letters: Ints, cells: Bools) -> pd.Series:
    text = string_bytes(strings, sheet.forms.width).copy()
    symbols = np.frombuffer((LETTERS if sheet.forms.knows_options else "01").encode(), np.uint8)
    rows, places = np.nonzero(cells)
    text[rows, sheet.forms.positions[sheet.form[rows], places] - 1] = symbols[letters[rows, places]]
    rewritten = pd.Series([row.tobytes().decode() for row in text], dtype=pd.ArrowDtype(TEXT))
    return rewritten.where(strings.notna())
