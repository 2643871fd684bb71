"""Findings for the sittings in which a test was taken."""

import pyarrow as pa

from scoreaudit.warehouse.schema import DOUBLE, INT, ROOM_COLUMNS, TEST_COLUMNS, TEXT, Column, Table

SESSION_COLUMNS = (*TEST_COLUMNS, ROOM_COLUMNS[0], Column("session_id", TEXT, "Session within the school and year."))

SESSION_FINDINGS = Table(
    "session_findings",
    "test and session in the input",
    (
        *SESSION_COLUMNS,
        Column("proctor_id", TEXT, "Who ran most of it, if given."),
        Column("district_id", TEXT, "The district of most of its students, if given."),
        Column("classroom_id", TEXT, "The class of most of its students."),
        Column("n_students", INT, "Students who answered at least one item in it."),
        Column("status", TEXT, "`flagged` (a reason to look, not a finding of guilt), `clear` or `not_analysed`."),
        Column("reason", TEXT, "Why the session has that status."),
        Column("tamper_score", DOUBLE, "Log likelihood ratio of help or tampering to honest work in this session."),
        Column("p_value", DOUBLE, "Chance that an honest session of this size and achievement scores so high."),
        Column("q_value", DOUBLE, "Lowest false discovery rate, within the test, at which the session is flagged."),
        Column("strength", TEXT, "Of a flag: `borderline`, `strong` or `overwhelming`. Null for other sessions."),
        Column("sensitivity", DOUBLE, "Share of standard coaching that this test would flag; see `sensitivity`."),
        Column(
            "pattern",
            TEXT,
            "Likeliest kind: `coached`, `open_items`, `changes` or, on a fixed form, one of a room's patterns.",
        ),
        Column("n_suspect_students", INT, "Students who more likely than not were helped, if any were."),
        Column("points_gained", DOUBLE, "Points that they gained in this session, if so."),
        Column("achievement", DOUBLE, "Mean ability expected from what the students did elsewhere."),
        Column(
            "proctor_p", DOUBLE, "What it adds to its proctor's finding: a p-value, even if it is too small to judge."
        ),
    ),
)

SESSION_STUDENTS = Table(
    "session_students",
    "student in a session that is flagged or has a p-value under 0.01",
    (
        *SESSION_COLUMNS,
        ROOM_COLUMNS[1],
        Column("student_id", TEXT, "Student. Being helped says nothing against the child."),
        Column("touched_chance", DOUBLE, "Chance that this student was helped, if any in the session were."),
        Column("points_gained", DOUBLE, "Points that the student gained in it, if so."),
        Column(
            "positions",
            pa.list_(INT),
            "Where, from 1, in the student's own string or else in `responses.met`; none if it cannot be told.",
        ),
    ),
)
