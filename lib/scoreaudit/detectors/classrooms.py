"""Who is in each room and session. This always runs, so that each one in the input gets a finding."""

import numpy as np
import pandas as pd
import pyarrow as pa

from scoreaudit.detectors.base import Detector, Frames, Work
from scoreaudit.detectors.findings import SESSIONS
from scoreaudit.detectors.groupings import by_session
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.warehouse.tables.classrooms import CLASSROOMS


def describe_rooms(work: Work) -> Frames:
    sheet, students = work.sheet, work.sheet.students
    rooms = sheet.rooms.assign(
        district_id=_commonest(sheet, students.district_id),
        teacher_id=_commonest(sheet, students.teacher_id),
        n_students=np.diff(sheet.room_bounds),
        n_answered=sheet.room_sums(sheet.took_part),
        n_scored=sheet.room_sums((students.score.notna() | students.fault.notna()).to_numpy()),
        n_left_out=sheet.room_sums(students.fault.notna().to_numpy()),
        fault=_commonest(sheet, students.fault),
        mean_score=sheet.room_means(students.score),
        mean_prior_score=sheet.room_means(sheet.own_subject("prior")),
        mean_next_score=sheet.room_means(sheet.own_subject("next")),
        filled_endings=sheet.room_sums(sheet.has_filled_ending),
        composition=_composition(sheet, work.settings.paper.covariates),
    )
    has_sessions = students.met.notna().any() or students.sessions.notna().any()
    return {CLASSROOMS.name: rooms} | ({SESSIONS: _sessions(sheet, rooms)} if has_sessions else {})


def _sessions(sheet: Sheet, rooms: pd.DataFrame) -> pd.DataFrame:
    """Those in which nothing was answered too, and the classes of those in which something was."""
    seats = by_session(sheet)
    by_class = pd.DataFrame(
        {"session": seats.group, "room": sheet.room[seats.student], "lot": sheet.lots[seats.student]}
    )
    by_class = (
        by_class.groupby(["session", "room"], as_index=False).lot.agg(["size", "max"]).sort_values(["size", "max"])
    )
    largest = by_class.drop_duplicates("session", keep="last").set_index("session")[["room"]]
    sessions = sheet.sessions.join(largest.join(rooms[["classroom_id", "district_id"]], on="room").drop(columns="room"))
    return sessions.assign(n_students=np.bincount(seats.group, minlength=len(sessions)))


def _commonest(sheet: Sheet, values: pd.Series) -> pd.Series:
    codes, names = pd.factorize(values, sort=True)
    given = codes >= 0
    pairs, pair = np.unique(sheet.room[given] * len(names) + codes[given], return_inverse=True)
    order = np.lexsort((np.bincount(pair, sheet.lots[given] % 2**32), np.bincount(pair)))
    room, code = np.divmod(pairs[order], max(len(names), 1))
    commonest = np.full(len(sheet.rooms), -1)
    commonest[room] = code  # the last assignment, of the largest count, stands
    return pd.Series(names.array.take(commonest, allow_fill=True))


def _composition(sheet: Sheet, covariates: tuple[str, ...]) -> pd.Series:
    names: list[str] = []
    found = [np.zeros((3, 0), int)]  # a column per room and level: the room, the name's number, the students
    for covariate in covariates:
        codes, levels = pd.factorize(sheet.students[covariate], sort=True)
        pairs, counts = np.unique((sheet.room * len(levels) + codes)[codes >= 0], return_counts=True)
        room, level = np.divmod(pairs, max(len(levels), 1))
        found.append(np.array([room, level + len(names), counts]))
        names += [f"{covariate}={level}" for level in levels]
    entries = np.hstack(found)
    room, name, counts = entries[:, np.argsort(entries[0], kind="stable")]
    offsets = np.searchsorted(room, np.arange(len(sheet.rooms) + 1))
    shares = pa.MapArray.from_arrays(
        offsets, pa.array(names, pa.string()).take(name), counts / np.diff(sheet.room_bounds)[room]
    )
    return pd.Series(pd.arrays.ArrowExtensionArray(shares))


CLASSROOM_DESCRIPTIONS = Detector("classrooms", (CLASSROOMS,), (), describe_rooms)
