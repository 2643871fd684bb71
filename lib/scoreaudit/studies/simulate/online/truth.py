"""What was planted in one block's online test."""

import numpy as np
import pandas as pd

from scoreaudit.studies.simulate.frames import Tables
from scoreaudit.studies.simulate.online.answering import Answering
from scoreaudit.studies.simulate.online.conduct import HONEST
from scoreaudit.studies.simulate.online.schools import Timetable
from scoreaudit.warehouse.schema import ROOM


def truth_tables(work: Answering, students: pd.DataFrame, timetable: Timetable) -> Tables:
    """Without the test's columns. A group in which the help changed nothing is honest."""
    conduct, in_part = work.conduct, work.part[:, None] == np.arange(timetable.session.shape[1])
    gained = (work.gained * work.helped) @ in_part
    student, session = np.repeat(np.arange(len(students)), in_part.shape[1]), timetable.session.ravel()
    seats = students[[*ROOM, "student_id"]].iloc[student].reset_index(drop=True)
    seats = seats.assign(
        session_id=timetable.sessions.session_id.to_numpy()[session],
        scenario=np.where(gained.ravel() > 0, conduct.scenario[session], HONEST),
        answers_changed=(work.helped.astype(int) @ in_part).ravel(),
        points_gained=gained.ravel(),
        quick_guesses=(work.gave_up.astype(int) @ in_part).ravel(),
    )

    def totals(group: np.ndarray, points: np.ndarray) -> dict[str, np.ndarray]:
        counts = {"n_students": np.ones(len(points)), "students_touched": points > 0, "points_gained": points}
        return {name: np.bincount(group, values).astype(int) for name, values in counts.items()}

    sessions = timetable.sessions.drop(columns="start").assign(**totals(session, gained.ravel()))
    cheating = sessions.points_gained.to_numpy() > 0
    sessions = sessions.assign(
        scenario=np.where(cheating, conduct.scenario, HONEST),
        cheating=cheating,
        shown=conduct.shown & cheating,
        points_elsewhere=np.bincount(session, (gained.sum(axis=1, keepdims=True) - gained).ravel()).astype(int),
    )
    rooms = students.drop_duplicates("room")[[*ROOM, "teacher_id"]].assign(**totals(work.room, gained.sum(axis=1)))
    rooms["cheating"] = conduct.helped_rooms & (rooms.points_gained > 0)
    proctors = sessions.groupby(["school_id", "proctor_id"], as_index=False).agg(
        n_sessions=("part", "size"), n_cheating=("cheating", "sum"), points_gained=("points_gained", "sum")
    )
    proctors["scribe"] = proctors.proctor_id.isin(sessions.proctor_id[sessions.kind == "scribe"])
    proctors["cheating"] = proctors.proctor_id.isin(conduct.cheating_proctors) & (proctors.points_gained > 0)

    is_copied = work.copied_from >= 0
    copier = np.flatnonzero(is_copied.any(axis=1))
    source, ids = conduct.source[copier], students.student_id.to_numpy()
    copiers = students[ROOM].iloc[copier]
    copiers = copiers.assign(
        copier_id=ids[copier],
        source_id=ids[source],
        items_in_common=(work.items[copier, :, None] == work.items[source, None]).sum(axis=(1, 2)),
        items_copied=is_copied[copier].sum(axis=1),
        points_gained=(work.gained * is_copied)[copier].sum(axis=1),
    )
    return {
        "truth_sessions": sessions,
        "truth_rooms": rooms,
        "truth_students": seats[(seats.points_gained > 0) | (seats.quick_guesses > 0)],
        "truth_proctors": proctors,
        "truth_copiers": copiers,
    }
