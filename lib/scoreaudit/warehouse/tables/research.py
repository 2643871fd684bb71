"""The tables and figure of Jacob & Levitt (2003)."""

from scoreaudit.warehouse.schema import BOOL, DOUBLE, INT, ROOM_COLUMNS, TEST_COLUMNS, TEXT, Column, Table

_INTERVAL = (
    Column("ci_low", DOUBLE, "Lower end of the 95% interval."),
    Column("ci_high", DOUBLE, "Upper end of the 95% interval."),
)
_SCORE_CUTOFF = Column("score_cutoff", DOUBLE, "SCORE is high above this rank.")
_GROUP = Column("group_name", TEXT, "`likely_cheaters`, `suspect_without_gains`, `large_gains` or `random`.")

PREVALENCE = Table(
    "prevalence",
    "method, scope and pair of cut-offs",
    (
        Column("method", TEXT, "`paper`, `paper_linear` (its linear projection) or `mixture`, which has no cut-offs."),
        Column("scope", TEXT, "`per_test` or `any_subject`; in a breakdown, such as `per_test:year=2024`."),
        Column("answers_cutoff", DOUBLE, "ANSWERS is high above this rank."),
        _SCORE_CUTOFF,
        Column("estimate", DOUBLE, "Share that cheat, from 0 to 1. The paper's may be negative."),
        *_INTERVAL,
        Column("unit", TEXT, "`per_test` counts a room's tests; `any_subject` counts a room once in a year."),
        Column("breakdown", TEXT, "`year`, `grade`, `subject` or `district`; null for the whole state."),
        Column("level", TEXT, "Which year, grade, subject or district."),
        Column("n_rooms", INT, "Units behind the estimate."),
        Column("n_schools", INT, "Their schools."),
        Column("note", TEXT, "Why there is no estimate or no interval."),
    ),
)

PREVALENCE_CURVE = Table(
    "prevalence_curve",
    "cut-off of SCORE and cell of the paper's Figure II",
    (
        _SCORE_CUTOFF,
        Column("cell", INT, "One of 200 equal steps of the rank of ANSWERS, from 1. Empty cells have no row."),
        Column("answers_rank", DOUBLE, "Mean rank of ANSWERS in the cell."),
        Column("n_rooms", INT, "Room-tests in the cell, from `full` tests."),
        Column("share_high", DOUBLE, "Share of them with SCORE high."),
        Column("probit", DOUBLE, "That share from a seventh-order probit; null with too few rooms."),
        Column("baseline", DOUBLE, "That share over ranks 0.5 to 0.75, which method `paper` subtracts."),
        Column("projection", DOUBLE, "The line through ranks 0.5 to 0.75, which method `paper_linear` subtracts."),
    ),
)

TOPIC_CHECKS = Table(
    "topic_checks",
    "test and flagged room with two or more suspect items that have a topic",
    (
        *TEST_COLUMNS,
        *ROOM_COLUMNS,
        Column("shares_topic", BOOL, "Two thirds of the items have one topic, and p < 0.05: ask if it was stressed."),
        Column("topic", TEXT, "The commonest topic of the suspect items."),
        Column("n_items", INT, "Suspect items that have a topic."),
        Column("n_in_topic", INT, "Those of the commonest topic."),
        Column("topic_size", INT, "Items of that topic on the test."),
        Column("p_value", DOUBLE, "Chance of so many in one topic among items drawn at random (Bonferroni)."),
        Column("same_topic_pairs", DOUBLE, "Share of the pairs of suspect items that have the same topic."),
        Column("expected_pairs", DOUBLE, "That share among all the test's items."),
    ),
)

SUMMARY_STATISTICS = Table(
    "summary_statistics",
    "variable (the paper's Table I)",
    (
        Column("position", INT, "Order of the rows."),
        Column("variable", TEXT, "The variable, as formulas name it; `name=level` for a level of a category."),
        Column("n_rooms", INT, "Room-tests that have a value."),
        Column("mean", DOUBLE, "Their mean."),
        Column("sd", DOUBLE, "Their standard deviation."),
        Column("mean_flagged", DOUBLE, "Mean among flagged rooms."),
        Column("mean_clear", DOUBLE, "Mean among clear rooms."),
    ),
)

_REGRESSION = (
    Column("outcome", TEXT, "`flagged`, `paper_flag`, or `mixture`, which allows for the tampering that is missed."),
    Column("model", INT, "Column of the table, from 1."),
    Column("position", INT, "Order of the model's rows."),
    Column("term", TEXT, "Explanatory variable."),
    Column("estimate", DOUBLE, "Change in the chance of the outcome for one unit of the term."),
    Column("std_error", DOUBLE, "Clustered standard error."),
    *_INTERVAL,
    Column("p_value", DOUBLE, "Two-sided p-value."),
    Column("note", TEXT, "Why the term has no estimate."),
    Column("n_rooms", INT, "Room-tests used."),
    Column("n_left_out", INT, "Room-tests that have the outcome but lack some variable."),
    Column("n_clusters", INT, "Clusters among those used."),
    Column("outcome_mean", DOUBLE, "Mean of the outcome."),
    Column("r_squared", DOUBLE, "Share of the outcome's variance explained, fixed effects included."),
    Column("formula", TEXT, "The model; fixed effects follow `|`."),
    Column("clustered_by", TEXT, "What the errors are clustered by."),
)
PATTERNS = Table("patterns", "outcome, model and term (the paper's Table III)", _REGRESSION)
INCENTIVES = Table("incentives", "outcome, model and term (the paper's Table V)", _REGRESSION)

RETEST_PLAN = Table(
    "retest_plan",
    "test and room drawn for a retest",
    (
        *TEST_COLUMNS,
        *ROOM_COLUMNS,
        _GROUP,
        Column("n_students", INT, "Students who have a score on the test."),
        Column("gain_rank", DOUBLE, "Mid-rank of the room's gain within the test, from 0 to 1."),
        Column("suspect_answers", BOOL, "Whether the room's answers were suspect. A random room's may be."),
        Column("n_eligible", INT, "Rooms that the group was drawn from."),
        Column("flag", TEXT, "What judged the answers: `ours` or `paper`."),
        Column("seed", INT, "Seed of the draw."),
    ),
)

RETEST_GROUPS = Table(
    "retest_groups",
    "year, subject, group and period (the paper's Table IV)",
    (
        TEST_COLUMNS[0],
        Column("subject", TEXT, "Subject; null for all subjects together."),
        Column("group_name", TEXT, "A group of `retest_plan`, or `all_rooms`, which has only the first period."),
        Column("period", TEXT, "`prior_to_test`, `test_to_retest` or `prior_to_retest`."),
        Column("gain", DOUBLE, "Mean of the rooms' gains, in standard deviations unless `scores` is `reported`."),
        *_INTERVAL,
        Column("n_rooms", INT, "Rooms."),
    ),
)

RETEST_ROOMS = Table(
    "retest_rooms",
    "test and room of the retest plan",
    (
        *TEST_COLUMNS,
        *ROOM_COLUMNS,
        _GROUP,
        Column("n_retested", INT, "Students with a score on both the test and the retest."),
        Column("change", DOUBLE, "Their mean change, in standard deviations unless `scores` is `reported`."),
        Column("drop", DOUBLE, "How much further the room fell than the control rooms."),
        *_INTERVAL,
        Column("p_value", DOUBLE, "Chance that a control room of this size falls so far."),
        Column("q_value", DOUBLE, "Lowest false discovery rate, among the year's retested rooms, at which it stands."),
        Column("note", TEXT, "Why there is no drop or no p-value."),
    ),
)
