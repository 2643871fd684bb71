"""`responses` to `sheets`. The workers read the table's files themselves, so Spark never handles a row per student."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame

from scoreaudit.settings import Settings
from scoreaudit.sheets.bundles import STUDENT_COLUMNS, bundle_rows, make_sheet, other_covariates
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.spark.frames import spark_schema
from scoreaudit.stages.scope import Scope
from scoreaudit.stages.workers import result_rows, which_test, worker_task
from scoreaudit.warehouse.packing import pack_rows, unpack_rows
from scoreaudit.warehouse.schema import TEST
from scoreaudit.warehouse.tables.analysis import SHEETS
from scoreaudit.warehouse.tables.inputs import ITEMS, RESPONSES


def write_sheets(scope: Scope) -> None:
    files, items = scope.warehouse.read_files(RESPONSES, scope.tests), scope.warehouse.fetch(ITEMS, ITEMS.names)
    scope.write(SHEETS, sheets(scope, files, items.to_pandas()))


def sheets(scope: Scope, files: DataFrame, items: pd.DataFrame) -> DataFrame:
    """files: the test and the `content` of each Parquet file of `responses`."""
    settings, sizes = scope.settings, scope.sizes
    items_by_test = {test: pack_rows(rows.drop(columns=TEST)) for test, rows in items.groupby(TEST) if test in sizes}
    no_items = pack_rows(ITEMS.arrow_schema.empty_table().drop_columns(TEST))

    def pack_test(own: pd.DataFrame) -> pd.DataFrame:
        with worker_task():
            test, rows = which_test(own), pa.concat_tables(_students(content, settings) for content in own.content)
            sheet = make_sheet(test, rows, unpack_rows(items_by_test.get(test, no_items)).to_pandas(), settings)
            return result_rows(SHEETS, test, [_packed(sheet, *bundle) for bundle in enumerate(bundle_rows(sheet))])

    return scope.by_test(files).applyInPandas(pack_test, spark_schema(SHEETS))


def _students(content: bytes, settings: Settings) -> pa.Table:
    stored = pq.ParquetFile(pa.BufferReader(content)).read([*STUDENT_COLUMNS, "other_covariates"], use_threads=False)
    schema = pa.schema(RESPONSES.arrow_schema.field(name) for name in STUDENT_COLUMNS)
    rows = stored.select(STUDENT_COLUMNS).cast(schema)
    for name in other_covariates(settings):
        rows = rows.append_column(name, pc.map_lookup(stored["other_covariates"], pa.scalar(name), "first"))
    return rows


def _packed(sheet: Sheet, number: int, rows: slice) -> dict:
    students = sheet.students.iloc[rows]
    return {
        "bundle": number,
        "students": pack_rows(students),
        "scores": pack_rows(students[["student_id", "score"]]),
        "items": pack_rows(sheet.forms.rows),
    }
