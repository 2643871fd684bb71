"""Draft a settings file from a sample. Columns are guessed from their names; what a mark means is left to the user."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyspark.sql import SparkSession

from scoreaudit.errors import InputError
from scoreaudit.ingest.files import Files, InputFile
from scoreaudit.ingest.formats.headers import NoHeader
from scoreaudit.ingest.formats.readers import header_of, open_files
from scoreaudit.ingest.rows.columns import Role, plain
from scoreaudit.ingest.rows.fields import NOTHING
from scoreaudit.ingest.usual_names import (
    FEWEST_ITEM_COLUMNS,
    KNOWN,
    Guess,
    guess_keys,
    guess_responses,
    holds_keys,
    pattern_of,
)
from scoreaudit.settings.inputs import Layout

SAMPLE_ROWS = 2_000
_OF_A_TEST = {"year": "2024", "grade": "5", "subject": '"math"'}
_MAX_UNUSABLE = "max_unusable = 0.05  # the share of a file's rows that may be unusable before a run stops"
_OPENING = [
    "# Settings for scoreaudit, drafted from a sample. Go through each line marked CHECK, then try them with",
    "#   scoreaudit check --responses FILE --keys FILE --config THIS_FILE",
]
_CODING = [
    '# options = "1234"       # the first, second... option; or two sets, ["ABCD", "FGHJ"]. Default: letters',
    '# blank = "."            # " " for a space',
    '# several = "*"          # several options marked',
    '# not_presented = "-"',
    '# right = "+"            # right, without naming the option',
    '# wrong = "0"            # with right = "1", where only right and wrong are known',
]
_KEYS = [
    "",
    "# [input.keys.columns]   # if the key file's columns are not year, grade, subject, form, position and key",
    '# key = "CORRECT"',
]
_ROSTER = [
    "",
    "# [input.roster]         # if another file says which room each student was in",
    '# files = "roster.csv"',
]
_WITHOUT_HEADER = [
    "",
    "# CHECK: no header was recognised. For a delimited file that has none, name its columns in order:",
    "# [input]",
    '# header = ["year", "grade", "subject", "school_id", "student_id", "name", "answers"]',
    "# For a header with other names, say which is which:",
    "# [input.columns]",
    '# student_id = "NUMBER"',
    "# For fixed width, give each field's first and last place:",
    "# [input.positions]",
    '# student_id = "1-10"',
    '# answers = "11-54"',
    "",
    "[input.coding]",
]


class Sample(NamedTuple):
    header: Sequence[str]
    cells: Mapping[str, Sequence[str]]  # those that are not empty, by column or by the pattern of a series of columns


def draft_settings(spark: SparkSession, responses: str | None, keys: str | None = None) -> str:
    """The text holds column names and single marks, but no student's data. responses: may turn out to be keys."""
    files, lines = Files(spark), []
    of_keys = _sample(files, files.find([keys])[0]) if keys else None
    if keys and not of_keys:
        raise InputError(f"{keys}: no header with the usual names for keys was found. Leave out --keys.")
    for file in files.find([responses] if responses else [])[:1]:
        if file.format == "trt":
            lines = ["", "# Smarter Balanced's reports need no layout, and no keys.", "[input]", _MAX_UNUSABLE]
        elif not (sample := _sample(files, file)):
            lines = [*_WITHOUT_HEADER, *_CODING]
        elif holds_keys(sample.header) and not keys:
            of_keys = sample
        else:
            lines = for_responses(sample)
    return "\n".join([*_OPENING, *lines, *(for_keys(of_keys) if of_keys else _KEYS), *_ROSTER, ""])


def for_responses(sample: Sample) -> list[str]:
    guess = guess_responses(*sample)
    per_item = "item_id" in guess.columns or "position" in guess.columns
    needed = ("student_id",) if per_item else ("student_id", "answers", "classroom_id")
    cells = sample.cells.get(guess.columns.get("response" if per_item else "answers", ""), ())
    return [
        *("", "[input]", *guess.settings, _MAX_UNUSABLE),
        *("", "[input.columns]  # other columns, such as names, are never stored"),
        *_columns(guess, sample.header, needed),
        *_constants("input", guess, _OF_A_TEST | {"school_id": '"1"'}),
        *("", "[input.coding]", *_marks_seen([cell for cell in cells if len(cell) == 1 or not per_item]), *_CODING),
    ]


def for_keys(sample: Sample) -> list[str]:
    guess = guess_keys(*sample)
    needed = () if "item_id" in guess.columns else ("key",)
    return [
        *("", "[input.keys]", *guess.settings),
        *("", "[input.keys.columns]", *_columns(guess, sample.header, needed)),
        *_constants("input.keys", guess, _OF_A_TEST),
    ]


def _sample(files: Files, file: InputFile) -> Sample | None:
    try:
        header = header_of(files, file, KNOWN - set("abc"))  # or a row of answers would pass for the header
    except NoHeader:
        return None
    series = [pattern for pattern, count in Counter(map(pattern_of, header)).items() if count >= FEWEST_ITEM_COLUMNS]
    wanted = (*(column.strip() for column in header if plain(column) in KNOWN), *series)
    cells = defaultdict(list)
    if wanted:
        [batch] = open_files(files, [file], Layout(), Role("input", (), wanted))
        rows = batch.records.limit(SAMPLE_ROWS).collect()
        for name, places in batch.bindings[0].columns.items():
            cells[name] = [cell for row in rows for place in places if (cell := row[f"c{place}"] or "") not in NOTHING]
    return Sample(header, cells)


def _columns(guess: Guess, header: Sequence[str], needed: Sequence[str]) -> list[str]:
    lines = []
    for name, column in guess.columns.items():
        doubts = [
            *(["a guess"] if column and plain(column) != plain(name) else []),
            *filter(None, [guess.doubts[name]]),
        ]
        lines.append(f"{name} = {_quoted(column)}" + (f"  # CHECK: {'; '.join(doubts)}" if doubts else ""))
    lines += [f'# {name} = "..."  # CHECK: not found' for name in needed if name not in guess.columns]
    if others := [name for name in header if not {name.strip(), pattern_of(name)} & set(guess.columns.values())]:
        lines.append(f"# Not used: {', '.join(map(_quoted, others[:100]))}")
    return lines


def _constants(section: str, guess: Guess, examples: Mapping[str, str]) -> list[str]:
    advice = defaultdict(lambda: "set this, or name a column", grade="set this or name a column, if there are grades")
    lacking = [
        f"# {name} = {value}  # CHECK: {advice[name]}" for name, value in examples.items() if name not in guess.columns
    ]
    return ["", f"[{section}.constants]  # for what the file lacks", *lacking]


def _marks_seen(cells: Sequence[str]) -> list[str]:
    if not (marks := Counter("".join(cells))):
        return []
    seen = ", ".join(f"{_quoted(mark)} {count / marks.total():.1%}" for mark, count in marks.most_common(40))
    is_ours = set(marks) <= set("ABCDE.")
    return [
        f"# Marks in the sample: {seen}",
        *([] if is_ours else ["# CHECK: say what these mean, from the vendor's manual."]),
    ]


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
