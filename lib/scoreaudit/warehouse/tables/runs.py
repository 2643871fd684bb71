"""The record of runs, of what each test's results were made from, and of how the flags have changed."""

import pyarrow as pa

from scoreaudit.warehouse.schema import BOOL, DOUBLE, INT, LONG, ROOM_COLUMNS, TEST_COLUMNS, TEXT, TIME, Column, Table

_INPUT = pa.struct(
    [("path", TEXT), ("role", TEXT), ("fingerprint", TEXT), ("state", TEXT), ("rows_read", LONG), ("rows_used", LONG)]
)

RUNS = Table(
    "runs",
    "run",
    (
        Column("number", LONG, "The run's place in order, from 1."),
        Column("command", TEXT, "`run`, `withdraw` or `erase`."),
        Column(
            "status",
            TEXT,
            "`finished`; `running`, as a killed run also stays until the next marks it `interrupted`; `failed`; or "
            "`waiting` for the job of its next stage.",
        ),
        Column("started_at", TIME, "When it started."),
        Column("finished_at", TIME, "When it finished; null if it did not."),
        Column("version", TEXT, "The version of scoreaudit."),
        Column("code_fingerprint", TEXT, "SHA-256 of the code that decides results."),
        Column("spark_version", TEXT, "The version of Spark."),
        Column("settings", TEXT, "Every setting, as JSON."),
        Column("inputs", pa.list_(_INPUT), "Each file that the warehouse held, with its fingerprint and row counts."),
        Column("rows_read", LONG, "Rows of responses in those files."),
        Column("rows_used", LONG, "Of those, the rows that were used."),
        Column("rows_set_aside", LONG, "The others, which are in `rejected_rows`."),
        Column("tests_analysed", LONG, "Tests that this run analysed; the others' results were still current."),
        Column("fingerprint", TEXT, "Of all the data, settings and code. A run that finds it unchanged does nothing."),
        Column("last_stage", TEXT, "The last stage that is known to have finished."),
        Column("erasure_pending", BOOL, "Old versions of the tables may still hold an erased student."),
        Column("error", TEXT, "The kind of error by which it failed."),
        Column("summary", TEXT, "The closing summary, as JSON."),
        Column("format", INT, "The format in which it left the warehouse; null for formats 1 and 2."),
    ),
)

WRITE_LOCK = Table(
    "write_lock",
    "warehouse",
    (
        Column("held", BOOL, "Whether a command is writing, or was killed as it wrote."),
        Column("holder", TEXT, "Random text that stands for the command that took the lock last."),
        Column("machine", TEXT, "Where that command ran."),
        Column("process", LONG, "Its process id."),
        Column("turn", LONG, "Rises with each holder, whose writes it numbers."),
        Column("step", LONG, "How many times this row has been written."),
    ),
)

ANALYSED_TESTS = Table(
    "analysed_tests",
    "test",
    (
        *TEST_COLUMNS,
        Column("n_students", LONG, "Rows in `responses`."),
        Column("usual_students", LONG, "Median of the same grade and subject in up to three earlier years."),
        Column(
            "provisional", BOOL, "It has far fewer students than usual: files may be missing, and flags may change."
        ),
        Column(
            "fingerprint",
            TEXT,
            "Of its data, its neighbours', the settings and the code; null while redone.",
        ),
    ),
)

FINDING_COUNTS = Table(
    "finding_counts",
    "test, kind of finding, status and reason",
    (
        *TEST_COLUMNS,
        Column("kind", TEXT, "`room`, `session`, `pair`, or `paper` for the paper's flag."),
        Column("status", TEXT, "As in the findings. Of `pair` and `paper`, only `flagged` is counted."),
        Column("reason", TEXT, "Why the rooms or sessions were not analysed; otherwise null."),
        Column("n", LONG, "How many rooms, sessions or pairs."),
    ),
)

_CHANGE_COLUMNS = (
    *TEST_COLUMNS,
    *ROOM_COLUMNS,
    Column("district_id", TEXT, "The room's or session's district, if given."),
    Column(
        "kind",
        TEXT,
        "`room`, `session` or `pair`: a flag in `classroom_findings`, `session_findings` or `copying_pairs`.",
    ),
    Column("session_id", TEXT, "Of a session, whose `classroom_id` is null."),
    Column("student_id", TEXT, "Of a pair, the student whose id sorts first."),
    Column("other_student_id", TEXT, "The pair's other student."),
    Column("change", TEXT, "`new`, `withdrawn`, or `changed`: another pattern or direction, or q moved twofold."),
    Column("q_value", DOUBLE, "The flag's q-value; null if it is withdrawn."),
    Column("previous_q_value", DOUBLE, "Its q-value when it was last listed."),
    Column("pattern", TEXT, "A room's or session's `pattern`, or a pair's `direction`; null if it is withdrawn."),
    Column("previous_pattern", TEXT, "The same when it was last listed."),
    Column("run_number", LONG, "The run's `number`."),
)

FINDING_CHANGES = Table("finding_changes", "flag that the latest run raised, changed or withdrew", _CHANGE_COLUMNS)
FINDING_HISTORY = Table("finding_history", "run and flag that it raised, changed or withdrew", _CHANGE_COLUMNS)
