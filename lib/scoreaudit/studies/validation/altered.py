"""Sheets made from a real one: its students in artificial rooms, or copies of its rooms with something planted."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from scoreaudit.sheets.forms import string_bytes
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.answers import LETTERS
from scoreaudit.stats.arrays import Bools, Floats, Ints, group_means
from scoreaudit.studies.simulate.kinds import ALL_CHEATS, ALL_UNUSUAL, EARLY_TOPIC, KINDS
from scoreaudit.studies.simulate.planting import PLANTINGS, SCENARIOS
from scoreaudit.studies.simulate.room import READ_ALOUD, SECOND_LANGUAGE, Room
from scoreaudit.studies.simulate.sitting import GAIN_THAT_LASTS
from scoreaudit.studies.validation.altered_sessions import Records, as_strings
from scoreaudit.studies.validation.one_student import ONE_STUDENT, plant_in_student
from scoreaudit.studies.validation.real_exam import RealExam
from scoreaudit.warehouse.schema import ROOM, TEXT

PLANTED = [*SCENARIOS, *ALL_CHEATS, "good_teacher", *ALL_UNUSUAL, "copier", *ONE_STUDENT]  # each room on its own
_ERASED = [*SCENARIOS, *(name for name, kind in KINDS.items() if kind.erased)]
_LASTING = {"good_teacher": GAIN_THAT_LASTS} | {name: kind.lasting for name, kind in KINDS.items()}
_PLACEMENT = [*ROOM, "district_id", "teacher_id", "school", "room", "sessions"]


def shuffled(sheet: Sheet, rng: Generator) -> Sheet:
    """The same rooms and sessions, filled at random. A student takes the place of one who sat as many sessions."""
    seats, drawn = Records(sheet.students.met), rng.permutation(len(sheet))
    n_seats = seats.n_seats + sheet.students.sessions.list.len().fillna(0).to_numpy(int) * (seats.n_seats.max() + 1)
    drawn[np.argsort(n_seats, kind="stable")] = drawn[np.argsort(n_seats[drawn], kind="stable")]
    students = sheet.take(drawn).students
    students = students.assign(**sheet.students[_PLACEMENT], met=Records(students.met).in_seats_of(seats))
    return Sheet(sheet.test, students, sheet.forms)


def planted(sheet: Sheet, real: RealExam, rooms: Ints, scenarios: list[str], rng: Generator) -> Sheet:
    """A copy of each of these rooms with its scenario, as a school of its own that no real school's id can match."""
    sizes = np.diff(sheet.room_bounds)[rooms]
    originals = np.concatenate([np.arange(*sheet.room_bounds[room : room + 2]) for room in rooms])
    copy, number = sheet.take(originals), np.repeat(np.arange(len(rooms)), sizes)
    scenario, students = np.array(scenarios)[number], copy.students
    key, seconds = _key_letters(copy), students.seconds.tolist()
    letters, read_aloud, second_language = _with_kinds(copy, real, originals, number, scenarios, key, rng)
    for room, name in enumerate(scenarios):
        rows = np.flatnonzero((number == room) & copy.answered)
        if name in ONE_STUDENT:
            student = int(rng.choice(rows))
            letters[student], seconds[student] = plant_in_student(copy, student, key[student], name, rng)
        elif name in PLANTINGS:
            letters[rows] = PLANTINGS[name](letters[rows], key[rows], rng)
    is_changed, is_erased = letters != copy.letters, np.isin(scenario, _ERASED)
    right = copy.forms.answers(letters, copy.form).right
    gain = _score_for(sheet, right.sum(axis=1)) - _score_for(sheet, copy.answers.right.sum(axis=1))
    changes = {
        "school_id": pd.array([f"\0{room}" for room in number], pd.ArrowDtype(TEXT)),
        "district_id": students.district_id.mask(scenario == EARLY_TOPIC, "\0"),
        "school": sheet.students.school.max() + 1 + number,
        "room": sheet.students.room.max() + 1 + number,
        "answers": _rewritten(copy, students.answers, letters, is_changed),
        # A teacher erases; a child who knows or copies the answer marks it the first time.
        "first_answers": _rewritten(copy, students.first_answers, letters, is_changed & ~is_erased[:, None]),
        "wrong_to_right": students.wrong_to_right + (right & is_changed).sum(axis=1) * is_erased,
        "seconds": pd.array(seconds, students.seconds.dtype),
        "score": students.score + gain,
    }
    if (next_score := f"next:{sheet.test.subject}") in students:
        changes[next_score] = students[next_score] + gain * np.array([_LASTING.get(name, 0) for name in scenario])
    # Only an agency that records such things would have a record of these.
    if sheet.accommodated.any():
        changes["accommodations"] = students.accommodations.mask(read_aloud & ~copy.accommodated, READ_ALOUD)
    if len(languages := sheet.students.language.value_counts()):
        second = languages.index[1] if len(languages) > 1 else SECOND_LANGUAGE
        changes["language"] = students.language.mask(second_language, second)
    return Sheet(sheet.test, students.assign(**changes), sheet.forms)


def in_place_of(sheet: Sheet, rooms: Ints, copies: Sheet) -> Sheet:
    """The sheet without these rooms, and with their planted copies."""
    others = sheet.students[~np.isin(sheet.room, rooms)]
    return Sheet(sheet.test, pd.concat([others, copies.students], ignore_index=True), sheet.forms)


def _with_kinds(
    copy: Sheet, real: RealExam, originals: Ints, number: Ints, scenarios: list[str], key: Ints, rng: Generator
) -> tuple[Ints, Bools, Bools]:
    """The letters with those scenarios that are in KINDS; who was read to; and who now has a second language."""
    answers, letters = copy.answers, copy.letters.copy()
    options, needs = answers.options.copy(), np.zeros((2, len(copy)), bool)
    cells = (options, copy.forms.answers(key, copy.form).options, answers.items, copy.form)
    by_student: list[np.ndarray] = [*cells, real.ability[originals], real.last_score[originals], *needs]
    for at, name in enumerate(scenarios):
        if name in KINDS:
            rows = np.flatnonzero((number == at) & copy.answered)
            room = Room(real.exam, rng, *(values[rows] for values in by_student))
            KINDS[name].plant(room)
            options[rows], needs[:, rows] = room.options, (room.read_aloud, room.second_language)
    # Kinds work on options, which a form may print under other letters. Unseen wrong options all read as 0.
    is_changed = options != answers.options
    letters[is_changed] = np.minimum(options, 0)[is_changed]
    for letter in range(answers.n_options):
        printed = copy.forms.answers(np.full_like(letters, letter), copy.form).options
        letters[is_changed & (options == printed)] = letter
    return letters, needs[0], needs[1]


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
    symbols = np.frombuffer(f"{LETTERS if sheet.forms.knows_options else '01'}-*.".encode(), np.uint8)
    rows, places = np.nonzero(cells)
    text[rows, sheet.forms.positions[sheet.form[rows], places] - 1] = symbols[letters[rows, places]]
    return as_strings(text).where(strings.notna())
