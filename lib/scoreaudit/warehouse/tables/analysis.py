"""What passes between the stages of the analysis, and the record of what ran on each test."""

import pyarrow as pa

from scoreaudit.warehouse.schema import BOOL, BYTES, DOUBLE, INT, ROOM_COLUMNS, TEST_COLUMNS, TEXT, Column, Table

CELL_COLUMNS = (
    *TEST_COLUMNS,
    Column("bundle", INT, "A group of whole schools, counted from 0; null for what the whole test shares."),
    Column("frame", TEXT, "What the rows are."),
    Column("rows", BYTES, "The rows, as an Arrow stream."),
)
SHEETS = Table("sheets", "test, bundle and frame (a cache of the students and their scores)", CELL_COLUMNS, True)
BUNDLE_SCORES = Table("bundle_scores", "test, bundle and frame (a cache of detectors' statistics)", CELL_COLUMNS, True)

STUDENT_SCORES = Table(
    "student_scores",
    "student and test",
    (
        *TEST_COLUMNS,
        *ROOM_COLUMNS,
        Column("student_id", TEXT, "Student."),
        Column("score", DOUBLE, "Scale score or number right; a z-score in the test unless `scores` is `reported`."),
        Column("prior_score", DOUBLE, "The same in this subject a year and a grade before; null for a shared id."),
        Column("next_score", DOUBLE, "The same a year and a grade later."),
    ),
    partitioned=True,
)

PARAMETER = pa.struct(
    [
        *(("name", TEXT), ("type", TEXT), ("shape", pa.list_(INT))),
        *(("numbers", pa.list_(DOUBLE)), ("texts", pa.list_(TEXT)), ("bits", BYTES)),
    ]
)

ITEM_MODELS = Table(
    "item_models",
    "test and model",
    (
        *TEST_COLUMNS,
        Column("model", TEXT, "The model's name."),
        Column("reason", TEXT, "Why it could not be fitted; null if it was."),
        Column("converged", BOOL, "Whether an iterative fit converged."),
        Column("iterations", INT, "How many iterations it took."),
        Column("log_likelihood", DOUBLE, "Its log-likelihood."),
        Column("parameters", pa.list_(PARAMETER), "All that scoring needs: each array's values, row by row."),
    ),
)

DATA_FAULTS = Table(
    "data_faults",
    "fault found in the data",
    (
        *TEST_COLUMNS,
        Column("school_id", TEXT, "School; empty if the fault is the whole test's."),
        ROOM_COLUMNS[1],
        Column("kind", TEXT, "What it seems to be; the manual's page on faults lists the kinds."),
        Column("detail", TEXT, "What was found, and what to do. It names no student, and gives away no key."),
        Column("n_left_out", INT, "Students who are left out of the analysis for it."),
    ),
)

COVERAGE = Table(
    "coverage",
    "test and detector",
    (
        *TEST_COLUMNS,
        Column("detector", TEXT, "The detector."),
        Column("analysed", BOOL, "Whether it ran on this test."),
        Column("reason", TEXT, "Why it did not."),
        Column("reference", TEXT, "Where it used a reference's models, what those were fitted on."),
    ),
)
