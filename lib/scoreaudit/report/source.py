"""What the report asks of a warehouse, and how it names a room."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import pandas as pd

from scoreaudit.report.evidence import RoomEvidence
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


Wanted = Mapping[RoomId, Collection[str] | None]  # the ids of some of a room's students, or None for all of them


class Source(Protocol):
    def read(self, names: Sequence[str], rooms: Collection[RoomId] | None = None) -> Tables:
        """Tables by name, whole or for some rooms. One that was never written is empty."""

    def flagged(self, names: Sequence[str]) -> Tables:
        """The rows of these tables that are `flagged` or, in `classroom_measures`, have the `paper_flag`."""

    def evidence(self, wanted: Wanted) -> dict[RoomId, RoomEvidence]:
        """The answers and scores of these students."""

    def sittings(self, student_ids: Collection[str]) -> pd.DataFrame:
        """`student_id`, `year`, `subject`, `school_id` and `district_id` of each test that these students sat."""

    def rejected(self) -> pd.DataFrame:
        """The number of unused input rows, as `n_rows`, by `district_id` and `reason`."""

    def require_unchanged(self, run_id: str) -> None:
        """Refuse to go on unless this run is still the latest, and finished."""


def grouped(rows: Sequence[Row], *names: str) -> dict[tuple, list[Row]]:
    groups: dict[tuple, list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[name] for name in names), []).append(row)
    return groups
