"""Write a state's references to a file."""

import io
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

from scoreaudit.errors import InputError
from scoreaudit.pipeline import Place
from scoreaudit.pipeline.steps import finished_steps
from scoreaudit.spark.named_files import write_file
from scoreaudit.spark.paths import files_under, spelling, split, usable, without_globs
from scoreaudit.spark.properties import with_properties
from scoreaudit.stages.references import references
from scoreaudit.stages.sheets import REFERENCE
from scoreaudit.warehouse.opening import open_warehouse
from scoreaudit.warehouse.packing import unpack_rows
from scoreaudit.warehouse.runs import require_unchanged
from scoreaudit.warehouse.schema import TestId
from scoreaudit.warehouse.tables.analysis import SHEETS


@dataclass(frozen=True)
class Exported:
    written: dict[TestId, str]  # what each reference was fitted on
    left_out: dict[TestId, str]  # why each other test has none


def reference(
    warehouse: Place,
    out: Place,
    spark: SparkSession | None = None,
    *,
    year: int | None = None,
    grade: int | None = None,
    subject: str | None = None,
    for_year: int | None = None,
) -> Exported:
    """Write the models and calibration of these tests to a new file, for another warehouse's setting `references`.

    for_year: the year whose tests they are to judge, where the tests of `year` are given again.
    """
    if for_year is not None and year is None:
        raise InputError("--for-year: give --year too, to say whose models that year is to be judged against.")
    source, out = open_warehouse(str(warehouse), spark), str(out)
    spark = source.spark
    with usable(out):
        if files_under(spark, without_globs(out)):
            raise InputError(f"{out}: there is something here already, and it is not replaced. Name a new file.")
    with with_properties(spark):
        steps = finished_steps(source, lambda test: test.matches(year, grade, subject))
        cells = sorted(references(steps.read(SHEETS), steps.scope, for_year).collect())
    require_unchanged(source, steps.run_id)
    rows = {TestId(*cell[:3]): unpack_rows(cell.rows) for cell in cells}
    made = {TestId(*cell[:3]) for cell in cells if cell.frame == REFERENCE}
    left_out = {test: row["reason"][0].as_py() for test, row in rows.items() if test not in made}
    if not made:
        test = max(left_out)
        raise InputError(f"{warehouse}: no reference can be made. For {test}, {left_out[test]}. Name other tests.")
    _write(spark, out, pa.concat_tables(rows[test] for test in sorted(made)))
    return Exported({test: rows[test]["source"][0].as_py() for test in sorted(made)}, left_out)


def _write(spark: SparkSession, out: str, rows: pa.Table) -> None:
    content = io.BytesIO()
    pq.write_table(rows, content, compression="zstd")
    write_file(spark, out, [content.getvalue()])
    scheme, _, path = split(spelling(spark, out))
    if scheme in ("", "file"):
        Path(path).chmod(0o600)
