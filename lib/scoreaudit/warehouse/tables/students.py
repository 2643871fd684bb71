"""Person fit, preknowledge and timing: evidence about single students and pairs."""

from scoreaudit.warehouse.schema import BOOL, DOUBLE, INT, LONG, ROOM_COLUMNS, TEST_COLUMNS, TEXT, Column, Table

_STUDENT = (*TEST_COLUMNS, *ROOM_COLUMNS, Column("student_id", TEXT, "Student."))
_TESTED = Column("n_tested", LONG, "Students tested in this test, stored or not.")

PERSON_FIT = Table(
    "person_fit",
    "test and student worth a look. Misfit has many innocent causes, and nobody is flagged",
    (
        *_STUDENT,
        Column("n_items", INT, "Items answered."),
        Column("n_right", INT, "Right answers."),
        Column("ability", DOUBLE, "Ability under the item model, with mean 0 and sd 1 in the test."),
        Column("lz_star", DOUBLE, "lz* (Snijders 2001): below 0, hard items are right and easy ones wrong."),
        Column("lz_star_nominal_p", DOUBLE, "Its lower tail under the model, corrected for skewness. Not calibrated."),
        Column("lz_star_share", DOUBLE, "Share of the students tested who have so low an `lz_star`."),
        Column("ht", DOUBLE, "Ht (Sijtsma 1986): agreement with the others' answers; low is unusual."),
        Column("u3", DOUBLE, "U3 (van der Flier 1982): 0 if just the easiest items are right, 1 if the hardest."),
        Column("guttman_errors", INT, "Pairs of items with the easier one wrong and the harder one right."),
        Column("normed_guttman_errors", DOUBLE, "Their share of the most that this number right allows."),
        Column("change_z", DOUBLE, "Largest gap between the start and the rest; above 0 if the start went better."),
        Column("change_after", INT, "The last position before that change."),
        Column("change_nominal_p", DOUBLE, "Its two-sided tail under the model, over all positions. Not calibrated."),
        Column("change_share", DOUBLE, "Share of the students tested who have so large a gap, either way."),
        _TESTED,
    ),
)

PREKNOWLEDGE = Table(
    "preknowledge",
    "test and student worth a look",
    (
        *_STUDENT,
        Column("n_compromised", INT, "Compromised items answered."),
        Column("compromised_right", INT, "Of those, the right answers."),
        Column("expected_right", DOUBLE, "Those expected at the ability that the other items show."),
        Column("answers_root", DOUBLE, "Signed root of the likelihood ratio; above 0 if those items went better."),
        Column("time_ratio", DOUBLE, "Time spent on them over that expected from the student's pace on the others."),
        Column("times_root", DOUBLE, "The signed root for times; above 0 if those items went faster."),
        Column("p_value", DOUBLE, "Chance of both for an honest student, calibrated on the test's own students."),
        Column("q_value", DOUBLE, "Lowest false discovery rate, over all who were tested, that flags the student."),
        Column("flagged", BOOL, "A reason to look, not a finding of guilt. Null if the student could not be judged."),
        Column("note", TEXT, "Why the student was not judged."),
        _TESTED,
    ),
)

TIMING = Table(
    "timing",
    "test and student worth a look. Nobody is flagged",
    (
        *_STUDENT,
        Column("n_items", INT, "Items with a time."),
        Column("seconds", DOUBLE, "Time spent on them."),
        Column("expected_seconds", DOUBLE, "The mean time of all students on those items."),
        Column("speed", DOUBLE, "Speed under the lognormal model: 0 is typical, and 0.69 is twice as fast."),
        Column("speed_share", DOUBLE, "Share of the students tested who are so fast."),
        Column("misfit", DOUBLE, "How far the times stray from that steady pace; `n_items` - 1 is expected."),
        Column("misfit_nominal_p", DOUBLE, "Its chi-square tail under the model. Not calibrated."),
        Column("misfit_share", DOUBLE, "Share of the students tested who misfit so much."),
        Column("divergence", DOUBLE, "Kullback-Leibler divergence of the split of time over items from the usual one."),
        Column("rapid_answers", INT, "Answers given too fast to have read the item."),
        Column("rapid_right", INT, "Of those, the right ones. Guessing gets few of them."),
        Column("effort", DOUBLE, "Response time effort (Wise & Kong 2005): the share of items not answered rapidly."),
        _TESTED,
    ),
)

TIMING_PAIRS = Table(
    "timing_pairs",
    "test and pair of classmates worth a look, once. Nobody is flagged",
    (
        *_STUDENT,
        Column("other_student_id", TEXT, "The classmate."),
        Column("items_compared", INT, "Items for which both have an answer and a time."),
        Column("fast_matches", INT, "The same answer, given faster by both than their own pace predicts."),
        Column("expected_fast_matches", DOUBLE, "Those expected from their abilities."),
        Column("z", DOUBLE, "The gap between the two, as a z-score."),
        Column("nominal_p", DOUBLE, "Exact tail of `fast_matches` under the model. Not calibrated."),
        Column("n_tested", LONG, "Pairs tested in this test, stored or not."),
    ),
)
