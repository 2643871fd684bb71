"""Folders of reports, parsed by the executors, as records with a row per student and item."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame

from scoreaudit.ingest import reasons
from scoreaudit.ingest.files import FITS_IN_A_TASK, MOST_BYTES_AT_ONCE, Files, InputFile
from scoreaudit.ingest.formats.lines import bare, count_cores
from scoreaudit.ingest.formats.trt.report import BANK, ITEM, STUDENT, Unreadable, read_report
from scoreaudit.ingest.sql import case, literal
from scoreaudit.settings.inputs import Layout
from scoreaudit.spark.frames import json_rows, sql_columns

HEADER = (*STUDENT, *ITEM, *BANK)
BYTES_IN_A_TASK = 2**24  # Spark would give every 32 files a task
_REPORTS = pa.schema(
    [
        ("file", pa.string()),
        ("line", pa.int64()),
        *((name, pa.string()) for name in (*STUDENT, "status_date", "fault")),
        ("items", pa.list_(pa.struct([(name, pa.string()) for name in (*ITEM, *BANK)]))),
    ]
)


def read_records(files: Files, found: Sequence[InputFile], layout: Layout) -> DataFrame:
    """`file`, `line`, `flaw`, and c0, c1... as in HEADER.

    `line` is a report's place in its folder, in order of name, since the name itself may hold a student's id.
    """
    places = {part: (file.path, line) for file in found for line, part in enumerate(file.parts, 1)}
    faults = {
        part: "it is larger than 64 MB" if files.size(part) else "it is empty"
        for part in places
        if not 0 < files.size(part) <= MOST_BYTES_AT_ONCE
    }
    n_tasks = max(count_cores(files.spark), sum(file.size for file in found) // BYTES_IN_A_TASK)
    contents = files.whole(found).where(FITS_IN_A_TASK).select("path", "content").coalesce(n_tasks)
    encoding = None if layout.encoding == "utf-8" else layout.encoding.replace("latin-1", "iso-8859-1")
    parse = partial(_parse, {bare(part): place for part, place in places.items()}, encoding)
    reports = contents.mapInArrow(parse, sql_columns(_REPORTS))
    if unread := [{"file": places[part][0], "line": places[part][1], "fault": why} for part, why in faults.items()]:
        reports = reports.union(json_rows(files.spark, unread, sql_columns(_REPORTS)))
    # A report is sent again when hand scores arrive, and when it is reset or invalidated.
    same = "file, year, grade, subject, school_id, student_id, attempt, IF(student_id IS NULL, line, 0)"
    version = f"row_number() OVER (PARTITION BY {same} ORDER BY status_date DESC, voided DESC, line DESC)"
    flaw = case(
        [
            ("fault IS NOT NULL", f"concat({literal(reasons.UNREADABLE)}, fault)"),
            (f"{version} > 1", literal(reasons.SENT_AGAIN)),
        ]
    )
    rows = reports.selectExpr("*", f"{flaw} AS flaw").selectExpr("*", "inline_outer(IF(flaw IS NULL, items, NULL))")
    return rows.selectExpr("file", "line", "flaw", *(f"{name} AS c{place}" for place, name in enumerate(HEADER)))


def _parse(
    places: Mapping[str, tuple[str, int]], encoding: str | None, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    def report(path: str, content: bytes) -> dict[str, Any]:
        place = dict(zip(("file", "line"), places[path], strict=True))
        try:
            return place | read_report(content, encoding)
        except Unreadable as error:
            return place | {"fault": str(error)}

    for batch in batches:
        paths = map(bare, batch["path"].to_pylist())
        own = [report(path, data.as_py()) for path, data in zip(paths, batch["content"], strict=True) if path in places]
        yield pa.RecordBatch.from_pylist(own, _REPORTS)
