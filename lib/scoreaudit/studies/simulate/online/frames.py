"""A simulated online state as pandas frames, built from independent blocks of schools."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.studies.simulate.frames import Tables, stack
from scoreaudit.studies.simulate.online.answering import Answering
from scoreaudit.studies.simulate.online.bank import CHOICE, Bank, bank_of
from scoreaudit.studies.simulate.online.clock import keep_time
from scoreaudit.studies.simulate.online.conduct import draw_conduct
from scoreaudit.studies.simulate.online.schools import Timetable, enrol, make_timetable
from scoreaudit.studies.simulate.online.state import OnlineState
from scoreaudit.studies.simulate.online.truth import truth_tables
from scoreaudit.warehouse.schema import ROOM, TEST

TEXT = pd.StringDtype("pyarrow")
OF_STUDENT = ["district_id", *ROOM, "teacher_id", "student_id", "accommodations"]
OF_SESSION = ["session_id", "proctor_id"]


@dataclass(frozen=True)
class SimulatedOnline:
    """docs/simulator.md describes the columns."""

    responses: pd.DataFrame  # a row per student and item, in the order of delivery; with `strings`, one per student
    keys: pd.DataFrame  # the bank or the form
    truth_sessions: pd.DataFrame
    truth_rooms: pd.DataFrame
    truth_students: pd.DataFrame
    truth_proctors: pd.DataFrame
    truth_copiers: pd.DataFrame
    truth_items: pd.DataFrame
    history: pd.DataFrame | None = None  # last year's scores


def _scale_scores(grade: int, ability: Floats) -> Floats:
    return (2300 + 40 * grade + 90 * ability).round()


def _texts(texts: Any, rows: Ints) -> Any:
    return pd.array(texts, TEXT).take(rows.ravel())


def _responses(bank: Bank, items: Ints, points: Ints, variant: Ints) -> Any:
    shape = (len(bank.ids), points.max() + 1, variant.max() + 1)
    rows, distinct = pd.factorize(np.ravel_multi_index((items, points, variant), shape).ravel())
    return _texts([bank.response(*each) for each in zip(*np.unravel_index(distinct, shape), strict=True)], rows)


def _row_per_item(work: Answering, students: pd.DataFrame, timetable: Timetable) -> pd.DataFrame:
    bank, (student, place) = work.bank, np.indices(work.items.shape)
    rows = students.iloc[student.ravel()].reset_index(drop=True)
    rows = rows.assign(**{name: _texts(timetable.sessions[name], work.session) for name in OF_SESSION})
    rows = rows.assign(position=place.ravel().astype(np.int16) + 1, item_id=_texts(bank.ids, work.items))
    answers = {"": (work.points, work.variant), "first_": (work.first_points, work.first_variant)}
    for prefix, (points, variant) in list(answers.items())[: 1 + bank.state.first_answers]:
        rows[f"{prefix}response"] = _responses(bank, work.items, points, variant)
        rows[f"{prefix}points"] = points.ravel().astype(np.int16)
    return rows


def _row_per_student(work: Answering, students: pd.DataFrame, timetable: Timetable) -> pd.DataFrame:
    def strings(points: Ints, variant: Ints) -> list[str]:
        is_choice = work.bank.kind == CHOICE
        letters = np.array(work.bank.letters)[work.items, (1 + variant) * (points == 0) * is_choice]
        return ["".join(row) for row in np.where(is_choice, letters, points.astype("U1")).tolist()]

    rows = students.assign(answers=strings(work.points, work.variant))
    if work.bank.state.first_answers:
        rows["first_answers"] = strings(work.first_points, work.first_variant)
    for part, session in enumerate(timetable.session.T, 1):
        rows = rows.assign(**{f"{name}_{part}": _texts(timetable.sessions[name], session) for name in OF_SESSION})
    return rows


def _block_parts(state: OnlineState, block: int) -> Iterator[Tables]:
    students = enrol(state, block)
    for subject in state.subjects:
        timetable = make_timetable(state, students, state.rng("timetable", block, subject))
        timetable.sessions["session_id"] = f"{subject}-" + timetable.sessions.session_id
        conduct = draw_conduct(state, students, timetable, state.rng("conduct", block, subject))
        work = Answering(bank_of(state, subject), students, timetable, conduct, state.rng("answers", block, subject))
        named = students[OF_STUDENT].astype(TEXT).assign(scale_score=_scale_scores(state.grade, work.scores()))
        rows = (_row_per_student if state.strings else _row_per_item)(work, named, timetable)
        if state.times and not state.strings:
            seconds, visits, times = keep_time(work, students, timetable, state.rng("clock", block, subject))
            rows["seconds"], rows["visits"] = seconds.ravel(), visits.ravel().astype(np.int16)
            rows["answered_at"] = times.ravel().astype(np.int64).astype("datetime64[s]")
        tables = {"responses": rows} | truth_tables(work, students, timetable)
        yield {name: _in_test(frame, state.year, state.grade, subject) for name, frame in tables.items()}
        if state.history:
            scores = named[["district_id", "school_id", "student_id"]]
            scores = scores.assign(scale_score=_scale_scores(state.grade - 1, work.last_score)).dropna()
            yield {"history": _in_test(scores, state.year - 1, state.grade - 1, subject)}


def _in_test(rows: pd.DataFrame, year: int, grade: int, subject: str) -> pd.DataFrame:
    return rows.assign(year=year, grade=grade, subject=_texts([subject], np.zeros(len(rows), int)))[[*TEST, *rows]]


def simulate_block(state: OnlineState, block: int) -> Tables:
    """It depends on nothing but the state and the block's number."""
    return stack(_block_parts(state, block))


def bank_tables(state: OnlineState) -> Tables:
    banks = (bank_of(state, subject) for subject in state.subjects)
    return stack({"keys": bank.rows(), "truth_items": bank.truth()} for bank in banks)


def simulate_online(state: OnlineState) -> SimulatedOnline:
    return SimulatedOnline(**bank_tables(state), **stack(simulate_block(state, n) for n in range(state.n_blocks)))
