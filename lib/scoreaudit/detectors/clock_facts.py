"""From the answers that a fact concerns to its row of `clock_facts`."""

import numpy as np
import pandas as pd

from scoreaudit.detectors.base import list_column
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.arrays import Floats, Ints


def groups_of(sheet: Sheet) -> Ints:
    """Each answer's row of `sheet.sessions` or else a later number for its class. Returns (students, places)."""
    sessions = sheet.met.sessions
    return np.where(sessions >= 0, sessions, len(sheet.sessions) + sheet.room[:, None].astype(np.int32))


def clock_text(times: Floats) -> pd.Index:
    return pd.to_datetime(np.floor(times), unit="s", errors="coerce").strftime("%Y-%m-%d %H:%M:%S").astype(object)


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def fact_rows(sheet: Sheet, answers: pd.DataFrame, kind: str) -> pd.DataFrame:
    """A row for each `unit`, in order, without its `detail`.

    answers: `unit`, `group`, `student` (a row of the sheet), `n_answers`, `gain`, `start` and `end`.
    """
    by_unit = answers.groupby("unit")
    units = by_unit.agg(group=("group", "first"), start=("start", "min"), end=("end", "max"))
    sums = by_unit[["n_answers", "gain"]].sum(min_count=1)
    members = answers[["unit", "student"]].drop_duplicates().sort_values(["unit", "student"])
    members["room"] = sheet.room[members.student]
    rooms = members.groupby(["unit", "room"]).size().sort_values(ascending=False, kind="stable").reset_index()
    rooms = sheet.rooms.iloc[rooms.drop_duplicates("unit").sort_values("unit").room]
    sessions = sheet.sessions[["session_id", "proctor_id"]].reindex(units.group).astype(object)
    ids = sheet.students.student_id.iloc[members.student]
    return pd.DataFrame(
        {
            "unit": units.index,
            "group": units.group.to_numpy(),
            **{name: values.array for name, values in (*rooms.items(), *sessions.items())},
            "kind": kind,
            "n_students": members.groupby("unit").size().to_numpy(),
            "n_answers": sums.n_answers.to_numpy(),
            "points_gained": sums.gain.to_numpy(float),
            "started_at": clock_text(units.start.to_numpy()),
            "ended_at": clock_text(units.end.to_numpy()),
            "students": list_column(ids, units.index.get_indexer(members.unit), len(units)),
        }
    )


def how_usual(facts: pd.DataFrame, n_alike: pd.Series, n_groups: int) -> pd.Series:
    nouns = np.where(facts.session_id.isna(), "classes", "sessions")
    words = [f"This is so in {n:,} of the test's {n_groups:,} {noun}." for n, noun in zip(n_alike, nouns, strict=True)]
    return pd.Series(words, facts.index, object)
