"""Rosters and timings: files that add fields to a student's row."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from scoreaudit.errors import InputError
from scoreaudit.ingest.files import Files, InputFile
from scoreaudit.ingest.formats.readers import Batch, open_files
from scoreaudit.ingest.keys import Keys
from scoreaudit.ingest.rows.columns import Role
from scoreaudit.ingest.rows.fields import read_fields
from scoreaudit.ingest.rows.shapes import in_key_order, with_seconds
from scoreaudit.ingest.sql import cached, literal, with_columns
from scoreaudit.settings.inputs import SideFile
from scoreaudit.spark.frames import stacked
from scoreaudit.warehouse.schema import TEST

SECOND_ROW = "another row for the student is used"
NO_MATCH = "no such student in the responses read"
ROSTER = Role(
    "input.roster", ("student_id",), (*TEST, "school_id", "classroom_id", "teacher_id", "district_id", "weight")
)
TIMINGS = Role("input.timings", ("student_id", "seconds"), (*TEST, "school_id", "attempt"))
_MATCHED_ON = ("student_id", *TEST, "school_id", "attempt")


@dataclass(frozen=True)
class Side:
    role: Role
    paths: Sequence[str]
    batch: Batch
    rows: DataFrame  # with `reason`, as read; cached


def read_side(files: Files, found: Sequence[InputFile], layout: SideFile, role: Role) -> Side:
    batches = open_files(files, found, layout, role)
    parts = [with_seconds(read_fields(batch, layout), batch, layout) for batch in batches]
    for batch, part in zip(batches, parts, strict=True):
        if part.columns != parts[0].columns or _time_columns(batch) != _time_columns(batches[0]):
            raise InputError(
                f"{batch.files[0].path}: header: its fields differ from those of {batches[0].files[0].path}. "
                f"Give all the files of {role.section} the same columns."
            )
    if not set(parts[0].columns) - {"file", "line", "reason", "detail", "weight", "student_id", *TEST}:
        raise InputError(
            f"{found[0].path}: header: there is no column for a classroom, teacher or school. "
            f"Name one in {role.section}.columns."
        )
    return Side(role, [file.path for file in found], batches[0], cached(stacked(parts)))


def chosen(side: Side, matched_on: Sequence[str] | None = None) -> DataFrame:
    """The side's rows, with a reason on all but one per student: the greatest weight, then the lowest ids."""
    matched_on = matched_on or [name for name in _MATCHED_ON if name in side.rows.columns]
    fields = [F.col(name).asc_nulls_last() for name in side.rows.columns if name not in ("file", "line", "weight")]
    weight = [F.col("weight").desc_nulls_last()] if "weight" in side.rows.columns else []
    place = F.row_number().over(Window.partitionBy(*matched_on, "reason").orderBy(*weight, *fields, "file", "line"))
    return with_columns(
        side.rows.withColumn("place", place),
        {"reason": f"coalesce(reason, IF(place > 1, {literal(SECOND_ROW)}, NULL))"},
    )


def accounted(side: Side, responses: DataFrame) -> DataFrame:
    """The side's rows, with a reason on each that is not used."""
    matched_on = [name for name in ("student_id", *TEST) if name in side.rows.columns]
    students = responses.selectExpr(*matched_on, "true AS found").distinct()
    reason = f"coalesce(reason, IF(found IS NULL, {literal(NO_MATCH)}, NULL))"
    return with_columns(chosen(side).join(students, matched_on, "left"), {"reason": reason})


def joined(rows: DataFrame, side: Side, keys: Keys, by_id: bool) -> DataFrame:
    """The rows with the side's fields, matched on the student and on whatever else of the test and school both have."""
    matched_on = [name for name in _MATCHED_ON if name in side.rows.columns and name in rows.columns]
    added: list[str] = [
        name
        for name in ("school_id", "classroom_id", "teacher_id", "district_id", "seconds")
        if name in side.rows.columns and name not in matched_on
    ]
    renamed = [f"{name} AS side_{name}" for name in added]
    both = rows.join(
        chosen(side, matched_on).where("reason IS NULL").selectExpr(*matched_on, *renamed, "true AS found"),
        matched_on,
        "left",
    )
    fields = {name: f"coalesce(side_{name}, {name})" if name in rows.columns else f"side_{name}" for name in added}
    if side.role is ROSTER:
        fields["unmatched"] = "found IS NULL"
    both = with_columns(both, fields).drop("found", *(f"side_{name}" for name in added))
    return in_key_order(both, side.batch, keys, ["seconds"]) if by_id else both


def _time_columns(batch: Batch) -> list[str]:
    return [batch.header[place].strip().casefold() for place in batch.bindings[0].columns.get("seconds", ())]
