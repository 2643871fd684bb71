"""Draft a settings file from a sample. Columns are guessed from their names; what a mark means is left to the user."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from pyspark.sql import SparkSession

from scoreaudit.ingest.files import Files, InputFile
from scoreaudit.ingest.formats.headers import NoHeader
from scoreaudit.ingest.formats.readers import header_of, open_files
from scoreaudit.ingest.rows.columns import Role, plain
from scoreaudit.settings.inputs import Layout

SAMPLE_ROWS = 2_000
_USUAL_NAMES = {
    "year": "year schoolyear testyear academicyear sy",
    "grade": "grade gradelevel testgrade testedgrade gr",
    "subject": "subject contentarea content subj",
    "student_id": "studentid ssid stateid statestudentid studentnumber student examineeid candidateid sid id",
    "school_id": "schoolid schoolcode school campus campusid building schoolnumber",
    "classroom_id": "classroomid classid classroom class room section group",
    "district_id": "districtid districtcode district lea leaid",
    "teacher_id": "teacherid teachercode educatorid staffid",
    "form": "form formid formcode booklet version",
    "answers": "answers responses response answer responsestring answerstring itemresponses",
    "first_answers": "firstanswers initialresponses",
    "scale_score": "scalescore scaledscore ss score",
    "seconds": "seconds",
    "attempt": "attempt",
    "voided": "voided void invalidated",
    "position": "position itemnumber itemposition sequence",
    "item_id": "itemid item",
    "sex": "sex gender",
    "race": "race ethnicity",
    "free_lunch": "freelunch frl frpl",
    "accommodations": "accommodations accommodation accommodationcodes accommodationcode accomodations accoms accom",
    "language": "language testlanguage languagecode homelanguage primarylanguage nativelanguage firstlanguage lang",
}
_REQUIRED = {"year": "2024", "grade": "5", "subject": '"math"', "school_id": '"1"'}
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
_CLOSING = [
    "",
    "# [input.keys.columns]   # if the key file's columns are not year, grade, subject, form, position and key",
    '# key = "CORRECT"',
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


def draft_settings(spark: SparkSession, sample: str) -> str:
    """The text holds column names and single marks, but no student's data."""
    files = Files(spark)
    file = files.find([sample])[0]
    try:
        header = header_of(files, file, {name for names in _USUAL_NAMES.values() for name in names.split()})
    except NoHeader:
        return "\n".join([*_OPENING, *_WITHOUT_HEADER, *_CODING, *_CLOSING, ""])
    columns = _guess(header)
    per_item = {"position", "item_id"} & set(columns) and "answers" in columns
    columns = {name: column for name, column in columns.items() if per_item or name not in ("position", "item_id")}
    lines = [*_OPENING, "", "[input]", *(['shape = "item"  # CHECK: a row per student and item'] if per_item else [])]
    lines += ["max_unusable = 0.05  # the share of a file's rows that may be unusable before a run stops", ""]
    lines += ["[input.columns]  # other columns, such as names, are never stored"]
    for name, column in columns.items():
        lines.append(f"{name} = {_quoted(column)}" + ("" if plain(column) == plain(name) else "  # CHECK: a guess"))
    lines += [
        f'# {name} = "..."  # CHECK: not found'
        for name in ("student_id", "answers", "classroom_id")
        if name not in columns
    ]
    if others := [name for name in header if name not in columns.values() and _pattern(name) != columns.get("answers")]:
        lines.append(f"# Not used: {', '.join(map(_quoted, others[:100]))}")
    lines += ["", "[input.constants]  # for what the file lacks"]
    lines += [
        f"# {name} = {value}  # CHECK: set this, or name a column"
        for name, value in _REQUIRED.items()
        if name not in columns
    ]
    lines += ["", "[input.coding]", *_marks_seen(files, file, columns), *_CODING, *_CLOSING, ""]
    return "\n".join(lines)


def _guess(header: Sequence[str]) -> dict[str, str]:
    named = {plain(name): name.strip() for name in header}
    found = {field: [named[name] for name in names.split() if name in named] for field, names in _USUAL_NAMES.items()}
    columns = {field: names[0] for field, names in found.items() if names}
    series: dict[str, int] = defaultdict(int)
    for name in header:
        series[_pattern(name)] += 1
    longest = max(series, key=series.__getitem__)
    return columns | ({"answers": longest} if "answers" not in columns and series[longest] >= 5 else {})


def _pattern(name: str) -> str:
    return re.sub(r"\d+", "#", name.strip())


def _marks_seen(files: Files, file: InputFile, columns: dict[str, str]) -> list[str]:
    if "answers" not in columns:
        return []
    layout = Layout.model_validate({"columns": {"answers": columns["answers"]}})
    [batch] = open_files(files, [file], layout, Role("input", (), ("answers", *columns)))
    cells = batch.records.select(*(f"c{place}" for place in batch.bindings[0].columns["answers"])).limit(SAMPLE_ROWS)
    marks = Counter("".join(cell or "" for row in cells.collect() for cell in row))
    seen = ", ".join(f"{_quoted(mark)} {count / marks.total():.1%}" for mark, count in marks.most_common(40))
    is_ours = set(marks) <= set("ABCDE.")
    return [
        f"# Marks in the sample: {seen}",
        *([] if is_ours else ["# CHECK: say what these mean, from the vendor's manual."]),
    ]


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
