"""How the report names a room and a session, and holds rows."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from scoreaudit.warehouse.schema import ROOM, TEST, TestId

Tables = dict[str, pd.DataFrame]
Row = dict[str, Any]  # a table's row, with None for a null
ROOM_KEY = [*TEST, *ROOM]


class RoomId(NamedTuple):
    year: int
    grade: int
    subject: str
    school_id: str
    classroom_id: str

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "RoomId":
        return cls(row["year"], row["grade"], row["subject"], row["school_id"], row["classroom_id"])

    @property
    def test(self) -> TestId:
        return TestId(self.year, self.grade, self.subject)


class SessionId(NamedTuple):
    year: int
    grade: int
    subject: str
    school_id: str
    session_id: str

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "SessionId":
        return cls(*(row[name] for name in cls._fields))


Wanted = Mapping[RoomId, Collection[str] | None]  # the ids of some of a room's students, or None for all of them


def grouped(rows: Sequence[Row], *names: str) -> dict[tuple, list[Row]]:
    groups: dict[tuple, list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[name] for name in names), []).append(row)
    return groups
