"""What passes between the stages of the analysis, and the record of what ran on each test."""

from scoreaudit.warehouse.schema import BOOL, BYTES, DOUBLE, INT, TEST_COLUMNS, TEXT, Column, Table

_BUNDLE = Column("bundle", INT, "A group of whole schools, counted from 0.")

SHEETS = Table(
    "sheets",
    "test and bundle of schools (working table)",
    (
        *TEST_COLUMNS,
        _BUNDLE,
        Column("students", BYTES, "The bundle's responses in a fixed order, as an Arrow stream."),
        Column("scores", BYTES, "Their ids and comparable scores, as an Arrow stream."),
        Column("items", BYTES, "The test's items, as an Arrow stream."),
    ),
    partitioned=True,
)

HISTORIES = Table(
    "histories",
    "test and bundle of schools (working table)",
    (
        *TEST_COLUMNS,
        _BUNDLE,
        Column("history", BYTES, "Each student's scores in this and the adjacent years, as an Arrow stream."),
    ),
    partitioned=True,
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
        Column("parameters", BYTES, "All that scoring needs, as a NumPy .npz archive."),
    ),
    partitioned=True,
)

BUNDLE_SCORES = Table(
    "bundle_scores",
    "test, bundle of schools and frame (working table)",
    (
        *TEST_COLUMNS,
        _BUNDLE,
        Column("frame", TEXT, "What the rows are."),
        Column("rows", BYTES, "Statistics before calibration, as an Arrow stream."),
    ),
    partitioned=True,
)

COVERAGE = Table(
    "coverage",
    "test and detector",
    (
        *TEST_COLUMNS,
        Column("detector", TEXT, "The detector."),
        Column("analysed", BOOL, "Whether it ran on this test."),
        Column("reason", TEXT, "Why it did not."),
    ),
)
