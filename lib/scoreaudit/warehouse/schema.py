"""How a table is defined. The data dictionary and the column comments come from these definitions."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

INT, LONG, DOUBLE, TEXT, BOOL, BYTES = pa.int32(), pa.int64(), pa.float64(), pa.string(), pa.bool_(), pa.binary()
TIME = pa.timestamp("us", tz="UTC")


NO_GRADE = -9  # of a programme without grades. No grade is next to it, so its years do not link.


class Column(NamedTuple):
    name: str
    type: pa.DataType
    comment: str


class TestId(NamedTuple):
    year: int
    grade: int
    subject: str

    def __str__(self) -> str:
        grade = "" if self.grade == NO_GRADE else f" grade {self.grade}"
        return f"{self.year}{grade} {self.subject}"

    def matches(self, year: int | None, grade: int | None, subject: str | None) -> bool:
        """None matches anything."""
        wanted = year, grade, subject and subject.strip().lower()
        return all(want in (None, has) for want, has in zip(wanted, self, strict=True))


TEST = ["year", "grade", "subject"]
ROOM = ["school_id", "classroom_id"]

TEST_COLUMNS = (
    Column("year", INT, "Year of the spring in which the school year ends."),
    Column("grade", INT, f"Grade; kindergarten is 0, and {NO_GRADE} stands for none."),
    Column("subject", TEXT, "Subject, in lower case."),
)
ROOM_COLUMNS = (
    Column("school_id", TEXT, "School."),
    Column("classroom_id", TEXT, "Classroom within the school; empty where the unit is the school's grade."),
)
RUN_ID = Column("run_id", TEXT, "The run that wrote this row.")


@dataclass(frozen=True)
class Table:
    name: str
    one_row_per: str
    columns: tuple[Column, ...]  # without run_id, which the warehouse adds
    partitioned: bool = False  # by test; for tables that grow with the number of students

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def arrow_schema(self) -> pa.Schema:
        return pa.schema([(column.name, column.type) for column in self.columns])

    @property
    def stored_schema(self) -> pa.Schema:
        return self.arrow_schema.append(pa.field(RUN_ID.name, RUN_ID.type))

    def conform(self, rows: pd.DataFrame) -> pa.Table:
        """The rows in this table's columns and types. NaN, and a column that they lack, become null."""
        if unknown := set(rows.columns) - set(self.names):
            raise KeyError(f"{self.name} has no column {sorted(unknown)}")
        arrays = [
            pa.array(rows[name], kind, from_pandas=True) if name in rows and len(rows) else pa.nulls(len(rows), kind)
            for name, kind, _ in self.columns
        ]
        return pa.Table.from_arrays(arrays, schema=self.arrow_schema)


def among(tests: Collection[TestId]) -> str:
    """A SQL condition for the rows of these tests. Subjects go in as hex, so that no text can be read as SQL."""
    terms = [
        f"(year = {test.year} AND grade = {test.grade} AND subject = CAST(X'{test.subject.encode().hex()}' AS STRING))"
        for test in tests
    ]
    while len(terms) > 1:  # a chain of hundreds would overflow the planner's stack
        terms = [f"({' OR '.join(terms[start : start + 2])})" for start in range(0, len(terms), 2)]
    return terms[0] if terms else "false"


def records(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """With None for a null. Single rows are looked up far faster in these than in a frame."""
    plain = rows.astype(object).where(rows.notna(), None)
    return [dict(zip(rows.columns, values, strict=True)) for values in plain.to_numpy().tolist()]
