"""`responses` to `sheets`: the last stage in which Spark handles a row per student."""

from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.sheets.bundles import STUDENT_COLUMNS, bundle_rows, make_sheet, other_covariates
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stages.scope import Scope
from scoreaudit.stages.workers import worker_task
from scoreaudit.stats.arrays import group_bounds
from scoreaudit.warehouse.packing import pack_rows, unpack_rows
from scoreaudit.warehouse.schema import TEST
from scoreaudit.warehouse.store import spark_schema
from scoreaudit.warehouse.tables.analysis import SHEETS
from scoreaudit.warehouse.tables.inputs import ITEMS, RESPONSES


def write_sheets(scope: Scope) -> None:
    scope.write(SHEETS, sheets(scope, scope.read(RESPONSES), scope.read(ITEMS)))


def sheets(scope: Scope, responses: DataFrame, items: DataFrame) -> DataFrame:
    settings, tests = scope.settings, sorted(scope.sizes)
    items_by_test = {test: pack_rows(rows.drop(columns=TEST)) for test, rows in items.toPandas().groupby(TEST)}
    no_items = pack_rows(ITEMS.arrow_schema.empty_table().drop_columns(TEST))

    def pack_tests(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        with worker_task():
            for group, pieces in groupby(_cut_between_groups(batches), key=lambda piece: piece[0]):
                test, rows = tests[group], pa.Table.from_batches(batch for _, batch in pieces).drop_columns("group")
                sheet = make_sheet(test, rows, unpack_rows(items_by_test.get(test, no_items)).to_pandas(), settings)
                yield from _packed_bundles(sheet)

    covariates = [F.col("other_covariates")[name].alias(name) for name in other_covariates(settings)]
    dealt = scope.deal_tests(responses).select("group", *STUDENT_COLUMNS, *covariates)
    return dealt.sortWithinPartitions("group").mapInArrow(pack_tests, spark_schema(SHEETS))


def _cut_between_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, pa.RecordBatch]]:
    for batch in batches:
        groups = batch["group"].to_numpy()
        for start, stop in pairwise(group_bounds(groups).tolist()):
            yield groups[start], batch[start:stop]


def _packed_bundles(sheet: Sheet) -> Iterator[pa.RecordBatch]:
    for number, rows in enumerate(bundle_rows(sheet)):
        students = sheet.students.iloc[rows]
        packed = {
            "bundle": number,
            "students": pack_rows(students),
            "scores": pack_rows(students[["student_id", "score"]]),
            "items": pack_rows(sheet.forms.rows),
        }
        yield pa.RecordBatch.from_pylist([sheet.test._asdict() | packed], SHEETS.arrow_schema)
