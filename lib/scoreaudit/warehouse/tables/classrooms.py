"""Tables with a row per test and room, and the evidence behind a room's finding."""

import pyarrow as pa

from scoreaudit.warehouse.schema import BOOL, DOUBLE, INT, ROOM_COLUMNS, TEST_COLUMNS, TEXT, Column, Table

_DISTRICT = Column("district_id", TEXT, "The district of most of the room's students, if given.")
_TEACHER = Column("teacher_id", TEXT, "The teacher of most of the room's students, if given.")
_FILLED = Column("filled_endings", INT, "Students whose ending was filled in with one letter. This is not tampering.")

CLASSROOMS = Table(
    "classrooms",
    "test and room in `responses`",
    (
        *TEST_COLUMNS,
        *ROOM_COLUMNS,
        _DISTRICT,
        _TEACHER,
        Column("n_students", INT, "Students on file, absent ones included."),
        Column("n_answered", INT, "Students who marked at least one option."),
        Column("n_scored", INT, "Students with a score, or left out for a fault."),
        Column("n_left_out", INT, "Students who were left out for a fault in the data."),
        Column("fault", TEXT, "That fault's likely cause; `data_faults` has more."),
        Column("mean_score", DOUBLE, "Mean score; a z-score within the test unless `scores` is `reported`."),
        Column("mean_prior_score", DOUBLE, "The same students' mean score in this subject the year before."),
        Column("mean_next_score", DOUBLE, "The same students' mean score in this subject the year after."),
        _FILLED,
        Column("composition", pa.map_(TEXT, DOUBLE), "Share of students at each level of a covariate, as `sex=F`."),
    ),
)

_MEASURES = (
    *TEST_COLUMNS,
    *ROOM_COLUMNS,
    Column("n_students", INT, "Students in the paper's sample."),
    Column("log_m1", DOUBLE, "Natural log of M1, the chance of the least likely block of identical answers."),
    Column("m2", DOUBLE, "M2: how far the room's answers lean the same way, on average over items."),
    Column("m3", DOUBLE, "M3: the variance of that lean across items."),
    Column("m4", DOUBLE, "M4: how unusual the right answers are among students with the same score."),
    Column("gain", DOUBLE, "Mean score less the same students' mean the year before."),
    Column("next_gain", DOUBLE, "The same students' mean next year, wherever they went, less this year's."),
)
_RANKS = (
    Column("answers_index", DOUBLE, "ANSWERS: the sum of the squared ranks of M1 to M4."),
    Column("score_index", DOUBLE, "SCORE: from the ranks of `gain` and, in `full` mode, `next_gain`."),
    Column("answers_rank", DOUBLE, "Mid-rank of ANSWERS within the test, from 0 to 1."),
    Column("score_rank", DOUBLE, "Mid-rank of SCORE within the test, from 0 to 1."),
    Column("paper_flag", BOOL, "Both ranks are above 0.95, as some are in an honest state. Null without both."),
)
_DETAILS = (
    Column("mode", TEXT, "`full` with next year's scores, else `same_year`."),
    Column("block_start", INT, "Position at which M1's block starts."),
    Column("block_end", INT, "Position at which M1's block ends."),
    Column("block_answers", TEXT, "The answers of M1's block."),
    Column("block_students", pa.list_(TEXT), "The students who gave them."),
    _FILLED,
)
ROOM_STATISTICS = Table(
    "room_statistics", "test and room in the paper's sample, before ranking", (*_MEASURES, *_DETAILS)
)
CLASSROOM_MEASURES = Table(
    "classroom_measures", "test and room in the paper's sample", (*_MEASURES, *_RANKS, *_DETAILS)
)

CLASSROOM_FINDINGS = Table(
    "classroom_findings",
    "test and room in the input",
    (
        *TEST_COLUMNS,
        *ROOM_COLUMNS,
        _DISTRICT,
        _TEACHER,
        Column("n_students", INT, "Students who marked at least one option."),
        Column("status", TEXT, "`flagged` (a reason to look, not a finding of guilt), `clear` or `not_analysed`."),
        Column("reason", TEXT, "Why the room has that status."),
        Column("tamper_score", DOUBLE, "Log likelihood ratio of tampering to honest teaching; higher is more suspect."),
        Column("p_value", DOUBLE, "Chance that an honest room of this size and achievement scores so high."),
        Column("q_value", DOUBLE, "Lowest false discovery rate, within the test, at which the room is flagged."),
        Column(
            "p_with_sessions",
            DOUBLE,
            "Where a suspect session's answers were left out: the p-value with them. Findings for schools and "
            "districts, and `prevalence`, use it.",
        ),
        Column("strength", TEXT, "Of a flag: `borderline`, `strong` or `overwhelming`. Null for other rooms."),
        Column("teaching_could_explain", BOOL, "Of a flag: whether unusual teaching could leave such answers too."),
        Column("sensitivity", DOUBLE, "Share of standard cheating that this test would flag; see `sensitivity`."),
        Column("pattern", TEXT, "Likeliest kind of tampering; the manual's page on the score lists the kinds."),
        Column("shared_pattern", INT, "The row of `shared_patterns` whose items this room's students knew, if any."),
        Column("suspect_items", pa.list_(TEXT), "The `item_id` of each item that most touched sheets have in common."),
        Column("suspect_positions", pa.map_(TEXT, pa.list_(INT)), "By form, the positions of those items, from 1."),
        Column("n_suspect_students", INT, "Students who more likely than not were touched, if there was tampering."),
        Column("points_gained", DOUBLE, "Right answers that the room gained, if there was tampering."),
        Column("achievement", DOUBLE, "Mean ability expected from the students' other scores, or else from this test."),
    ),
)

TAMPERING_STUDENTS = Table(
    "tampering_students",
    "student in a room that is flagged or has a p-value under 0.01",
    (
        *TEST_COLUMNS,
        *ROOM_COLUMNS,
        Column("student_id", TEXT, "Student. A touched sheet says nothing against the child."),
        Column("form", TEXT, "The student's form; empty where the test has one key."),
        Column("touched_chance", DOUBLE, "Chance that an answer on this sheet was altered, if the room's were."),
        Column("points_gained", DOUBLE, "Right answers that it gained, if this sheet was touched."),
        Column("positions", pa.list_(INT), "Where, in the student's own string, from 1; none if it cannot be told."),
    ),
)

SHARED_PATTERNS = Table(
    "shared_patterns",
    "test and set of items that students in several flagged rooms knew",
    (
        *TEST_COLUMNS,
        Column("shared_pattern", INT, "Its number within the test, from 1."),
        Column("items", pa.list_(TEXT), "The `item_id` of each item."),
        Column("n_rooms", INT, "Flagged rooms that show it."),
        Column("n_schools", INT, "Their schools."),
    ),
)

SENSITIVITY = Table(
    "sensitivity",
    "test and kind of standard cheating",
    (
        *TEST_COLUMNS,
        Column("scenario", TEXT, "What was planted in copies of the test's own rooms."),
        Column("n_planted", INT, "In how many."),
        Column("n_flagged", INT, "How many of them would be flagged, each as one more room of the test."),
    ),
)

CALIBRATION = Table(
    "calibration",
    "test, detector and level of p",
    (
        *TEST_COLUMNS,
        Column("detector", TEXT, "The detector whose p-values are checked."),
        Column("level", DOUBLE, "A level of p."),
        Column("n_tested", pa.int64(), "Rooms or pairs that have a p-value."),
        Column("expected", DOUBLE, "How many would fall under that level if all were honest."),
        Column("observed", pa.int64(), "How many did. Cheating adds about as many at every level; misfit adds more."),
    ),
)
