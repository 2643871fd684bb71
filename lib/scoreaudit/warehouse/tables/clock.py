"""What the clock shows about the sittings of a test."""

import pyarrow as pa

from scoreaudit.warehouse.schema import DOUBLE, INT, ROOM_COLUMNS, TEST_COLUMNS, TEXT, Column, Table

KINDS = {
    "outside_hours": "Answers outside the usual hours",
    "unusual_day": "Answers on a day when hardly anybody tests",
    "after_session": "Answers after the session had ended",
    "reopened": "Tests reopened",
    "retaken": "Tests retaken",
    "in_step": "Answers in step",
    "bunched_changes": "Changes bunched in a few minutes",
}

CLOCK_FACTS = Table(
    "clock_facts",
    "test, session (or class, where there are no sessions) and kind of fact",
    (
        *TEST_COLUMNS,
        ROOM_COLUMNS[0],
        Column("classroom_id", TEXT, "The class of most of the students concerned."),
        Column("session_id", TEXT, "Session within the school and year; null where none is given."),
        Column("proctor_id", TEXT, "Who ran most of it, if given."),
        Column("kind", TEXT, f"One of {', '.join(f'`{kind}`' for kind in KINDS)}. A fact sets no status."),
        Column("detail", TEXT, "The fact in words, with how usual it is in this test."),
        Column("n_students", INT, "Students concerned."),
        Column("n_answers", INT, "Their answers that are concerned; null where that is not known."),
        Column(
            "points_gained", DOUBLE, "Points that those answers gained over the earlier ones, where both are known."
        ),
        Column("started_at", TEXT, "The first of those answers, on the file's clock, as `2026-04-21 15:04:05`."),
        Column("ended_at", TEXT, "The last of them."),
        Column("p_value", DOUBLE, "Of `in_step` and `bunched_changes`: the chance of as much in an honest session."),
        Column("students", pa.list_(TEXT), "The students' ids. A fact says nothing against the child."),
    ),
)
