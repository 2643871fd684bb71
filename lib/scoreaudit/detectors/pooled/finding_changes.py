"""The flags as they are now, against `finding_history`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from scoreaudit.warehouse.schema import ROOM, TEST, records

Flag = dict[str, Any]
KEY = [*TEST, *ROOM, "kind", "session_id", "student_id", "other_student_id"]
NOTABLE_Q_RATIO = 2
NEGLIGIBLE_Q = 0.001  # below this, a q-value's moves tell a reader nothing


def finding_changes(
    rooms: pd.DataFrame, sessions: pd.DataFrame, flagged_pairs: pd.DataFrame, history: pd.DataFrame
) -> pd.DataFrame:
    """Rows of `finding_changes`, but for the run's number."""
    return pd.DataFrame(compare(records(history), _current_flags(rooms, sessions, flagged_pairs)))


def _current_flags(rooms: pd.DataFrame, sessions: pd.DataFrame, pairs: pd.DataFrame) -> list[Flag]:
    pairs = pairs.rename(columns={"copier_id": "student_id", "source_id": "other_student_id", "direction": "pattern"})
    pairs = pairs.merge(rooms[[*TEST, *ROOM, "district_id"]], on=[*TEST, *ROOM], how="left").assign(kind="pair")
    # A session stays the same one when a correction changes its main class.
    groups = rooms.assign(kind="room"), sessions.assign(kind="session", classroom_id=None)
    return [flag for rows in groups for flag in records(rows[rows.status == "flagged"])] + records(pairs)


def compare(history: Sequence[Flag], flags: Sequence[Flag]) -> Iterator[Flag]:
    latest = {_key(row): row for row in sorted(history, key=lambda row: row["run_number"])}
    standing = {key: row for key, row in latest.items() if row["change"] != "withdrawn"}
    current = {_key(flag): flag for flag in flags}
    for key in sorted(standing.keys() | current.keys(), key=repr):
        before, now = standing.get(key, {}), current.get(key, {})
        if change := "new" if not before else "withdrawn" if not now else _differs(before, now) and "changed":
            yield dict(zip(KEY, key, strict=True)) | {
                "change": change,
                "district_id": (now or before)["district_id"],
                **{name: now.get(name) for name in ("q_value", "pattern")},
                **{f"previous_{name}": before.get(name) for name in ("q_value", "pattern")},
            }


def _key(flag: Mapping[str, Any]) -> tuple:
    return tuple(flag.get(name) for name in KEY)


def _differs(before: Flag, now: Flag) -> bool:
    lower, higher = sorted(max(flag["q_value"], NEGLIGIBLE_Q) for flag in (before, now))
    return before["pattern"] != now["pattern"] or higher >= NOTABLE_Q_RATIO * lower
