"""The students and staff of one block of schools, and the sessions in which they sit a test."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from scoreaudit.stats.arrays import Ints
from scoreaudit.studies.simulate.online.state import OnlineState
from scoreaudit.studies.simulate.state import SCHOOLS_PER_BLOCK

SCHOOLS_PER_DISTRICT, ABSENT = 10, 0.04
HOUR, DAY = 3600, 86_400


@dataclass(frozen=True)
class Timetable:
    sessions: pd.DataFrame  # `school_id`, `session_id`, `proctor_id`, `part` from 1, `kind`, and `start` in seconds
    session: Ints  # (students, parts): a row of `sessions`


def enrol(state: OnlineState, block: int) -> pd.DataFrame:
    """One row per student, sorted by `room`, which counts classes from 0. `ability` is before this year's teaching."""
    rng, first = state.rng("students", block), block * SCHOOLS_PER_BLOCK
    schools, n_rooms = [], 0
    for school in range(first, min(first + SCHOOLS_PER_BLOCK, state.schools)):
        usual = state.room_size * rng.lognormal(0, 0.1)
        seats = usual * rng.lognormal(0, 0.1, 1 + rng.binomial(5, 0.4))
        sizes = np.ceil(np.where(rng.random(len(seats)) < 0.03, 0.35, 1) * seats).astype(int)
        room, n = np.repeat(np.arange(len(sizes)), sizes), sizes.sum()
        own = rng.normal(0, 0.86, n)
        if rng.random() < 0.25:  # it tracks by ability
            own = own[np.argsort(own + rng.normal(0, 0.7, n))]
        need = rng.random(n) * np.exp(0.6 * own)
        is_scribed = need < (0.05 if rng.random() < 0.3 else 0)
        name = f"{school + 1:05}"
        columns = {
            "district_id": f"{school // SCHOOLS_PER_DISTRICT + 1:04}",
            "school_id": name,
            "classroom_id": [f"c{number + 1}" for number in room],
            "teacher_id": [f"{name}-t{number + 1}" for number in room],
            "student_id": [f"{name}{number:04}" for number in rng.permutation(n)],
            "accommodations": np.select([is_scribed, need < 0.09], ["scribe", "extra_time"], ""),
            "room": n_rooms + room,
            "ability": own + rng.normal(0, 0.38),
        }
        schools.append(pd.DataFrame(columns))
        n_rooms += len(sizes)
    return pd.concat(schools, ignore_index=True)


def school_days_later(state: OnlineState, days: Ints | int, after: Ints | None = None) -> Ints:
    """The midnight so many weekdays after the test window opens, or after these times. In seconds since 1970."""
    start = np.datetime64(f"{state.year}-04-14") if after is None else (after // DAY).astype("datetime64[D]")
    return np.asarray(np.busday_offset(start, days, roll="forward").astype(np.int64) * DAY)


def _regular_groups(room: Ints, layout: str, rng: Generator) -> Ints:
    return rng.permutation(room) if layout == "mixed" else room // 2 * 2 if layout == "paired" else room


def make_timetable(state: OnlineState, students: pd.DataFrame, rng: Generator) -> Timetable:
    """Staff are a school's teachers `t1`..., its aides `a1`..., a coordinator and perhaps a scribe."""
    session = np.zeros((len(students), state.parts), int)
    rows: list[tuple[object, ...]] = []
    rooms, scribed = students.room.to_numpy(), (students.accommodations == "scribe").to_numpy()
    for school, members in students.groupby("school_id").indices.items():
        room = rooms[members] - rooms[members[0]]
        teachers = np.array([f"t{number + 1}" for number in range(room[-1] + 1)])
        staff = np.append(teachers, [f"a{number + 1}" for number in range(len(teachers))])
        layout, day = str(rng.choice(["by_class", "mixed", "paired"], p=[0.7, 0.15, 0.15])), int(rng.integers(15))
        proctors, opens = teachers, rng.uniform(8.1, 9.3)
        for part in range(state.parts):
            if rng.random() < (0.55 if part else 0.2):
                proctors = rng.permutation(staff)
            groups, is_scribed = _regular_groups(room, layout, rng), scribed[members]
            is_absent = (rng.random(len(members)) < ABSENT) & ~is_scribed
            is_there, absent = ~is_absent & ~is_scribed, rng.permutation(members[is_absent])
            sittings: list[tuple[str, Any, str, Any]] = [
                *(
                    ("regular", members[is_there & (groups == group)], proctors[group], 0)
                    for group in np.unique(groups)
                ),
                *(("scribe", [child], "scribe", rng.integers(2)) for child in members[is_scribed]),
                *(
                    ("make_up", few, "coordinator", rng.integers(5, 7))
                    for few in np.split(absent, np.flatnonzero(rng.random(len(absent)) < 0.45))
                ),
            ]
            for number, (kind, who, proctor, delay) in enumerate(each for each in sittings if len(each[1])):
                session[who, part] = len(rows)
                hour = opens + rng.choice([0, 1.7, 4], p=[0.65, 0.2, 0.15]) + rng.exponential(0.12)
                rows.append(
                    (school, f"s{part + 1}-{number + 1}", f"{school}-{proctor}", part + 1, kind, day + delay, hour)
                )
            day += int(rng.choice([1, 1, 2]))
    sessions = pd.DataFrame(rows, columns=["school_id", "session_id", "proctor_id", "part", "kind", "day", "hour"])
    start = school_days_later(state, sessions.pop("day").to_numpy()) + HOUR * sessions.pop("hour")
    return Timetable(sessions.assign(start=start), session)
