"""The input, in its standard form."""

import pyarrow as pa

from scoreaudit.warehouse.schema import BOOL, DOUBLE, INT, LONG, ROOM_COLUMNS, TEST_COLUMNS, TEXT, Column, Table

AS_READ = pa.struct(
    [
        ("form", TEXT),
        ("answers", TEXT),
        ("first_answers", TEXT),
        ("seconds", pa.list_(pa.float32())),
        ("coding", TEXT),
        ("filler", TEXT),
        ("gap", pa.list_(INT)),
    ]
)

_SITTING = [("session_id", TEXT), ("proctor_id", TEXT)]
MET = pa.struct(
    [
        *(("item_id", TEXT), ("response", TEXT), ("points", pa.int8())),
        *(("first_response", TEXT), ("first_points", pa.int8())),
        *(("seconds", pa.float32()), ("visits", pa.int16()), ("answered_at", DOUBLE), *_SITTING),
    ]
)

RESPONSES = Table(
    "responses",
    "student and test",
    (
        *TEST_COLUMNS,
        *ROOM_COLUMNS,
        Column("student_id", TEXT, "Student. Two children who share an id in different rooms both have a row."),
        Column("district_id", TEXT, "District, if given."),
        Column("teacher_id", TEXT, "Teacher, if given."),
        Column("form", TEXT, "Form, as in `items`; empty where the test has one key."),
        Column(
            "answers",
            TEXT,
            "One character per position: the letter marked, `.` blank, `*` several marks, `-` not presented; `1` and "
            "`0` where only right and wrong are known; the points on a constructed item. Null with only a score.",
        ),
        Column("first_answers", TEXT, "The marks before any change, coded like `answers`."),
        Column("wrong_to_right", INT, "Number of answers changed from wrong to right, where only the count is known."),
        Column("seconds", pa.list_(pa.float32()), "Seconds spent at each position; null where unknown."),
        Column(
            "met",
            pa.list_(MET),
            "The items that the student met, in the order of delivery, where strings cannot say all that was given. "
            "`points` is null where the key decides. `answered_at` is in seconds since 1970 on the local clock.",
        ),
        Column(
            "sessions",
            pa.list_(pa.struct(_SITTING)),
            "With strings: the session of each `part` of the test, or one for all of it.",
        ),
        Column("scale_score", DOUBLE, "The reported score."),
        Column("sex", TEXT, "Covariate of the paper's item model."),
        Column("race", TEXT, "Covariate of the paper's item model."),
        Column("free_lunch", TEXT, "Covariate of the paper's item model."),
        Column("accommodations", TEXT, "Codes of the student's accommodations, separated by `;`."),
        Column("language", TEXT, "The student's language, as given."),
        Column("other_covariates", pa.map_(TEXT, TEXT), "Any further covariates that the settings name."),
        Column("attempt", DOUBLE, "Number of the attempt, or its date as YYYYMMDD, if given."),
        Column("file", TEXT, "The file that the row came from."),
        Column("line", LONG, "Its line or row in that file, from 1; the first of them, where there is one per item."),
        Column("n_rows", INT, "How many input rows it stands for: 1, unless there is one per item."),
        Column(
            "as_read", AS_READ, "The form and marks as the file had them, if they differ; a new key applies to these."
        ),
        Column(
            "scored_by",
            pa.struct([("file", TEXT), ("own_score", DOUBLE)]),
            "Where `scale_score` came from a file of scores alone: that file, and the score that this row had.",
        ),
    ),
    partitioned=True,
)

ITEMS = Table(
    "items",
    "test, form and position",
    (
        *TEST_COLUMNS,
        Column("form", TEXT, "Form; empty where the test has one key."),
        Column("position", INT, "Place in the answer string, from 1, with no gaps; null in a bank."),
        Column("item_id", TEXT, "The same item on every form of the test. Made from form and position if not given."),
        Column(
            "key",
            TEXT,
            "The accepted letters, as printed on this form; `1` where only right and wrong are known. Of a "
            "`constructed` item, the responses that earn all its points, separated by `|`.",
        ),
        Column("options", INT, "Number of options, if given."),
        Column(
            "option_order", TEXT, "Where options are scrambled: `CABD` if this form's A is the item's C, and so on."
        ),
        Column(
            "status", TEXT, "`scored` (one choice); `constructed` (any other type); `trial`, `dropped` or `credited`."
        ),
        Column("topic", TEXT, "Topic, if given."),
        Column("compromised", BOOL, "Whether the item is known to have leaked."),
        Column("part", INT, "The part of the test that it is in, from 1, if given."),
        Column("max_points", INT, "The most that it can earn, if given."),
        Column("a", DOUBLE, "The vendor's discrimination, in the logistic metric with no 1.7, if given."),
        Column("b", DOUBLE, "The vendor's difficulty."),
        Column("c", DOUBLE, "The vendor's chance of guessing right."),
        Column("steps", pa.list_(DOUBLE), "The vendor's step difficulties, for generalised partial credit."),
    ),
)

REJECTED_ROWS = Table(
    "rejected_rows",
    "input row that was not used",
    (
        Column("reason", TEXT, "Why the row was not used."),
        Column("detail", TEXT, "What was found, or the file that supersedes the row."),
        *RESPONSES.columns,  # whole, so that the row can come back once a key arrives or a newer file is withdrawn
    ),
)

LOADED_TESTS = Table(
    "loaded_tests",
    "test in `responses`",
    (
        *TEST_COLUMNS,
        Column("n_students", LONG, "Rows in `responses`."),
        Column("fingerprint", TEXT, "Changes whenever the test's responses or items do."),
    ),
)

TALLY = pa.struct(
    [
        ("year", INT),
        ("grade", INT),
        ("subject", TEXT),
        ("reason", TEXT),
        ("rows", LONG),
        ("students", LONG),
        ("content", LONG),
    ]
)

LOADED_FILES = Table(
    "loaded_files",
    "file that the warehouse holds",
    (
        Column("file", TEXT, "Its path."),
        Column(
            "role",
            TEXT,
            "`responses` or `keys`. A row marked `unfinished` lists the tests of a load under way, and one marked "
            "`withdrawn` has the fingerprint of a file that is kept out.",
        ),
        Column("fingerprint", TEXT, "Of its content: up to 64 MB, its SHA-256. Empty until it is wholly loaded."),
        Column("modified", LONG, "Its time of modification when its content was first seen, in ms since 1970."),
        Column("reading", TEXT, "Fingerprint of the layout, roster and timings with which it was read."),
        Column("reader", TEXT, "Fingerprint of the code that read it."),
        Column("item_order", TEXT, "Fingerprint of the keys' item ids, where the file names its items."),
        Column("items_by", TEXT, "`item_id` or `position`, where the file has a row per student and item."),
        Column("item_rules", TEXT, "Fingerprint of the keys by which such rows were read."),
        Column("retests", TEXT, "The setting `input.retests` that was applied."),
        Column("newer", TEXT, "The setting `input.newer` that was applied."),
        Column("header", pa.list_(TEXT), "The names of its columns."),
        Column("tallies", pa.list_(TALLY), "Its rows by test and by reason (null where used), with a checksum."),
        Column("keys", TEXT, "The keys that it gave, as JSON."),
    ),
)

ERASED_STUDENTS = Table(
    "erased_students",
    "student who was erased",
    (
        Column("salt", TEXT, "Random text, the same in every row."),
        Column("digest", TEXT, "SHA-256 of the salt and the student's id, by which the student's rows are kept out."),
    ),
)
