"""Settings that describe the input files."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from scoreaudit.settings.base import CommaSeparated, Section

FieldName = Literal[
    "year", "grade", "subject", "student_id", "school_id", "classroom_id", "district_id", "teacher_id", "form",
    "answers", "first_answers", "wrong_to_right", "seconds", "scale_score", "sex", "race", "free_lunch",
    "accommodations", "language", "attempt", "voided", "weight",
    "position", "item_id", "key", "options", "option_order", "status", "topic", "compromised",
    "response", "points", "first_response", "first_points", "visits", "answered_at", "session_id", "proctor_id",
    "part_sessions", "part_proctors", "part", "max_points", "a", "b", "c", "steps",
]  # fmt: skip
FileFormat = Literal["delimited", "fixed", "parquet", "delta", "table", "xlsx", "sas", "xport", "spss", "stata", "trt"]
Status = Literal["scored", "trial", "dropped", "credited", "constructed", "gridded"]


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value] if value != "" else []


def _as_marks(value: Any) -> Any:
    return list(_as_text(value)) if isinstance(value, str | int) else value


def span(text: str) -> tuple[int, int]:
    """The first place and the length of a range such as `11-20`, or of a single place."""
    found = re.fullmatch(r"\s*(\d{1,6})\s*(?:-\s*(\d{1,6})\s*)?", text)
    if not found or not 0 < int(found[1]) <= int(found[2] or found[1]):
        raise ValueError(f"'{text}' is not a range of places; write the first and the last, from 1, such as '11-20'")
    return int(found[1]), int(found[2] or found[1]) - int(found[1]) + 1


def _checked_span(text: str) -> str:
    span(text)
    return text


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_as_list)]
Marks = Annotated[tuple[Text, ...], BeforeValidator(_as_marks)]
Span = Annotated[Text, AfterValidator(_checked_span)]


class Gap(Section):
    """Answer strings that leave out items which the key has, such as those of a language that was not chosen."""

    column: str
    """The column that says which items are left out."""
    positions: dict[str, Span]
    """For each value of that column, the positions, such as `"6-10"`, that a string of just so many fewer lacks."""


class Coding(Section):
    """What each mark means. Marks are given as one string, a character each, or as a list where they are longer."""

    options: Annotated[tuple[Marks, ...], BeforeValidator(_as_list)] = ()
    """The marks for the first, second... option: `"1234"`, or `["ABCD", "FGHJ"]` for two sets. Default: A to Z."""
    blank: Marks | None = None
    """Marks for no answer. Default: `.`"""
    several: Marks | None = None
    """Marks for several options at once. Default: `*`"""
    not_presented: Marks | None = None
    """Marks for an item that the student was not given, or whose answer is unknown. Default: `-`"""
    right: Marks = ()
    """Marks for a right answer that do not name the option, such as `+` or `1`."""
    wrong: Marks = ()
    """Marks for a wrong answer that do not name the option. With these, only right and wrong are known."""
    width: int = Field(1, ge=1, le=20)
    """Characters per item in an answer string."""
    separator: str = ""
    """What stands between the items of an answer string."""
    no_row: Literal["not_presented", "blank"] = "not_presented"
    """With one row per item: what an item without a row means."""
    gap: Gap | None = None
    """Items that the strings leave out."""

    @model_validator(mode="after")
    def _marks_have_one_meaning(self) -> Self:
        if any(len(marks) > 26 for marks in self.options):
            raise ValueError("an item can have at most 26 options")
        if self.wrong and (self.options or not self.right):
            raise ValueError("`wrong` is for data that hold only right and wrong: give `right` too, and no `options`")
        if self.separator and self.width > 1:
            raise ValueError("give `width` or `separator`, not both")
        meanings: dict[str, str] = {}
        groups = [(f"option {place + 1}", [mark]) for marks in self.options for place, mark in enumerate(marks)]
        groups += [(name, getattr(self, name)) for name in ("blank", "several", "not_presented", "right", "wrong")]
        for meaning, marks in groups:
            for mark in marks or ():
                if meanings.setdefault(mark, meaning) != meaning:
                    raise ValueError(f"the mark '{mark}' is given for both {meanings[mark]} and {meaning}")
        return self


class Layout(Section):
    format: FileFormat | None = None
    """By default, what the file's name says; `fixed` where `positions` is given; otherwise `delimited`."""
    delimiter: str | None = Field(None, min_length=1, max_length=1)
    """By default, whichever of comma, semicolon, tab and pipe divides the header."""
    encoding: Literal["utf-8", "latin-1", "windows-1252", "utf-16"] = "utf-8"
    """Of a text file. It matters only for accents in the columns that are used."""
    header: Annotated[tuple[str, ...], CommaSeparated] = ()
    """Column names for a delimited file that has no header."""
    positions: dict[str, Span] = Field({})
    """Fixed width: each column's name and places, such as `student_id = "1-10"`."""
    skip_lines: int = Field(0, ge=0)
    """Lines to pass over at the top of a file that has no header."""
    sheet: str | None = None
    """The sheet of a workbook; needed where more than one has the columns."""
    decimal: Literal[".", ","] | None = None
    """The decimal sign; needed only for scores such as `1,234`, and typed answers such as `12,5`."""
    date_order: Literal["mdy", "dmy"] | None = None
    """Whether the month or the day comes first; needed only for dates such as `4/5/2024`."""
    time_unit: Literal["seconds", "milliseconds"] = "seconds"
    """What the field `seconds` holds."""
    columns: dict[FieldName, Texts] = Field({})
    """The file's column for each field. One per item: a pattern (`"q#"`) or a list. `""` ignores a column."""
    constants: dict[FieldName, Text] = Field({})
    """Values for fields that the file lacks. `year` may be `"grade + 1986"`."""
    values: dict[FieldName, dict[str, Text]] = Field({})
    """For a field, the file's codes and what they stand for, such as `subject = { M = "math" }`."""


class ResponsesLayout(Layout):
    shape: Literal["student", "item"] = "student"
    """What one row holds: a student's test, or an answer to one item. With `item_id` and no `answers`, the latter."""
    subjects: dict[str, dict[FieldName, Texts]] = Field({})
    """Several subjects on one record: for each subject, its own columns."""
    item_columns: Literal["by_id", "by_position"] = "by_id"
    """Whether columns that bear the key's item ids are those items, or just the first, second... position."""
    coding: Coding = Coding()
    no_score: Annotated[tuple[str, ...], CommaSeparated] = ()
    """More codes that stand in place of a score, such as `999`; `INV`, `DNA`, `NA` and the like are known."""


class Source(ResponsesLayout):
    files: Texts = Field(min_length=1)
    """Patterns for the end of the path, such as `"*2019*.txt"` or `"vendor_a/*"`."""


class KeysLayout(Layout):
    marks: dict[str, Status] = Field({})
    """Marks that stand in place of a key, and the item's status, such as `X = "dropped"`."""
    scaling: float = Field(1.0, gt=0, le=10)
    """The constant in the vendor's model, by which `a` is multiplied: 1.7 in the normal metric."""


class SideFile(Layout):
    files: Texts = Field(min_length=1)
    """Its paths, folders or globs."""


class InputSettings(ResponsesLayout):
    sources: tuple[Source, ...] = ()
    """Layouts for particular files. A file takes the first that matches it, or else the layout in `[input]`."""
    keys: KeysLayout = KeysLayout()
    roster: SideFile | None = None
    """Files that give each student's room, teacher or school."""
    timings: SideFile | None = None
    """Files that give each student's seconds per item."""
    max_unusable: float = Field(0.05, ge=0, le=1)
    """The share of a file's rows that may be unusable before the run stops."""
    max_dropped: float = Field(0.1, ge=0, le=1)
    """The share of a file's students that a new version of it may lack before the run stops."""
    retests: Literal["first", "last"] = "first"
    """Which `attempt` is used where a student took a test more than once."""
    newer: Literal["modified", "name"] = "modified"
    """Which of two files supersedes the other: the one whose content is newer, or the one whose path sorts later."""
