"""Answer changes, gains and participation: evidence about rooms and schools."""

from scoreaudit.warehouse.schema import BOOL, DOUBLE, INT, ROOM_COLUMNS, TEST_COLUMNS, TEXT, Column, Table

_SCHOOL = ROOM_COLUMNS[0]

CHANGE_ROOMS = Table(
    "change_rooms",
    "test and room with first answers or counts of changes",
    (
        *TEST_COLUMNS,
        *ROOM_COLUMNS,
        Column("n_students", INT, "Students whose changes are known."),
        Column("changes", INT, "Answers changed, in any direction. Null where only counts are known."),
        Column("wrong_to_right", INT, "Answers changed from wrong to right."),
        Column("expected_wrong_to_right", DOUBLE, "Those expected of as many honest students with these scores."),
        Column("mean_wrong_to_right", DOUBLE, "Wrong-to-right changes per student."),
        Column("test_mean_wrong_to_right", DOUBLE, "The same over the whole test."),
        Column("state_rule_z", DOUBLE, "The gap between the two, in standard errors of a mean of as many students."),
        Column("state_rule_flag", BOOL, "That gap is above `changes.standard_errors`, as in some honest rooms."),
        Column("edi", DOUBLE, "The group's erasure detection index: changed answers that ended right, as a z-score."),
        Column("edi_corrected", DOUBLE, "The same with a continuity correction."),
        Column("edi_adjusted", DOUBLE, "The same allowing for error in the abilities. Honest rooms lie above 0 too."),
        Column("change_score", DOUBLE, "Log likelihood ratio of tampering to honest changes; part of `tamper_score`."),
        Column("p_value", DOUBLE, "Upper bound on the chance that an honest room has so high a `change_score`."),
    ),
)

CHANGE_STUDENTS = Table(
    "change_students",
    "student with a wrong-to-right change in a room worth a look",
    (
        *TEST_COLUMNS,
        *ROOM_COLUMNS,
        Column("student_id", TEXT, "Student. A changed sheet says nothing against the child."),
        Column("changes", INT, "Answers changed, in any direction. Null where only counts are known."),
        Column("wrong_to_right", INT, "Answers changed from wrong to right."),
        Column("changed_to_right", INT, "Changed answers that ended right."),
        Column("expected_to_right", DOUBLE, "Those expected at the ability that the unchanged answers show."),
        Column("edi", DOUBLE, "Erasure detection index: the gap between the two, as a z-score."),
        Column("edi_corrected", DOUBLE, "The same with a continuity correction."),
        Column("nominal_p", DOUBLE, "Exact tail of `changed_to_right` under the item model. Not calibrated."),
        Column("likelihood_root", DOUBLE, "Signed root of the likelihood ratio of changed to unchanged answers."),
    ),
)

_GAIN_COLUMNS = (
    Column("n_students", INT, "Students with a score and an earlier one."),
    Column("mean_score", DOUBLE, "Their mean; a z-score within the test unless `scores` is `reported`."),
    Column("expected_score", DOUBLE, "The mean predicted from their earlier scores."),
    Column("excess_gain", DOUBLE, "`mean_score` less `expected_score`. A large gain is most often good teaching."),
    Column("standard_error", DOUBLE, "How far that ordinarily strays, from chance and from the spread of teachers."),
    Column("p_value", DOUBLE, "Chance of so large a gain in an ordinary group of this size. It sets no status."),
    Column("q_value", DOUBLE, "Its false discovery rate within the test."),
    Column("n_followed", INT, "Students with a score and one in this subject next year, wherever they went."),
    Column("fall_back", DOUBLE, "Their mean score this year less that of next year."),
    Column("expected_fall_back", DOUBLE, "What is ordinary after such a score and gain."),
    Column("fall_back_p", DOUBLE, "Chance of so large a fall-back."),
    Column("n_near_cut", INT, "Students near the cut score, on either side. Null if no cut score is given."),
    Column("n_just_above", INT, "Those of them at or above it."),
    Column("expected_just_above", DOUBLE, "The number that is ordinary at this level of achievement."),
    Column("bunching_p", DOUBLE, "Chance of so many just above the cut."),
)

GAIN_ROOMS = Table(
    "gain_rooms",
    "test and room with a gain, a fall-back or scores near a cut",
    (*TEST_COLUMNS, *ROOM_COLUMNS, *_GAIN_COLUMNS),
)
GAIN_SCHOOLS = Table(
    "gain_schools",
    "test and school with a gain, a fall-back or scores near a cut",
    (*TEST_COLUMNS, _SCHOOL, *_GAIN_COLUMNS),
)

PARTICIPATION = Table(
    "participation",
    "test and school that is on file the year before as well",
    (
        *TEST_COLUMNS,
        _SCHOOL,
        Column("n_students", INT, "Students on file, absent ones included."),
        Column("n_scored", INT, "Students with a score."),
        Column("unscored_share", DOUBLE, "Share of those on file who have no score."),
        Column("prior_unscored_share", DOUBLE, "That share in the same school, grade and subject the year before."),
        Column("unscored_p", DOUBLE, "Chance of so large a rise, among the test's schools."),
        Column("prior_cohort", INT, "Students whom the school had scored in the grade below, the year before."),
        Column("expected_scored", DOUBLE, "How many scores such a cohort ordinarily yields a year later."),
        Column("cohort_p", DOUBLE, "Chance of so few. This sees students who were left out of the file."),
    ),
)
