"""Findings for schools, districts and teachers, over all their rooms, subjects and years."""

from scoreaudit.warehouse.schema import DOUBLE, INT, TEXT, Column, Table

_FINDING = (
    Column("first_year", INT, "First year on file."),
    Column("last_year", INT, "Last year on file."),
    Column("n_rooms", INT, "Rooms on file; a room counts once for each test."),
    Column("n_analysed", INT, "Those that are `flagged` or `clear`."),
    Column("n_flagged", INT, "Those that are flagged on their own evidence."),
    Column("n_unusual", INT, "Those with a p-value under 0.1."),
    Column("expected_unusual", DOUBLE, "How many that would be at the rate among all analysed rooms."),
    Column("status", TEXT, "`flagged` (a pattern across rooms), `clear` (no such pattern) or `not_analysed`."),
    Column("reason", TEXT, "Why it has that status."),
    Column("group_score", DOUBLE, "The rooms' mean evidence, in standard deviations of groups of this size."),
    Column("p_value", DOUBLE, "Chance that an ordinary group of this size shows so much, in all years or in one."),
    Column("q_value", DOUBLE, "Lowest false discovery rate, within this table, at which it is flagged."),
    Column("strongest_year", INT, "The year that `group_score` is for; null if all years together say more."),
)
_DISTRICT = Column("district_id", TEXT, "District of its latest room, if given.")

SCHOOL_FINDINGS = Table("school_findings", "school", (Column("school_id", TEXT, "School."), _DISTRICT, *_FINDING))
DISTRICT_FINDINGS = Table("district_findings", "district", (Column("district_id", TEXT, "District."), *_FINDING))
TEACHER_FINDINGS = Table(
    "teacher_findings",
    "teacher and school, or teacher if `groups.teacher_ids` is `statewide`",
    (
        Column("teacher_id", TEXT, "Teacher."),
        Column("school_id", TEXT, "School of the teacher's latest room."),
        _DISTRICT,
        *_FINDING,
    ),
)
_IN_SESSIONS = {
    "n_rooms": Column("n_sessions", INT, "Sessions on file; a session counts once for each test."),
    "n_analysed": Column("n_analysed", INT, "Those that count, sessions of a single student included."),
    "expected_unusual": Column("expected_unusual", DOUBLE, "How many that would be at the rate among all sessions."),
    "status": Column("status", TEXT, "`flagged` (a pattern across sessions), `clear` (none) or `not_analysed`."),
    "group_score": Column("group_score", DOUBLE, "The sessions' mean evidence, in standard deviations of proctors."),
}
PROCTOR_FINDINGS = Table(
    "proctor_findings",
    "proctor and school, or proctor if `groups.teacher_ids` is `statewide`",
    (
        Column("proctor_id", TEXT, "Proctor."),
        Column("school_id", TEXT, "School of the proctor's latest session."),
        Column("district_id", TEXT, "Its district, if given."),
        *(_IN_SESSIONS.get(column.name, column) for column in _FINDING),
    ),
)
