"""`sheets` to `histories`: each student's other scores, in this year and the adjacent ones."""

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame

from scoreaudit.sheets.history import link_scores, linked_tests
from scoreaudit.stages.scope import Scope, small_frame
from scoreaudit.stages.workers import result_rows, which_test, worker_task
from scoreaudit.warehouse.packing import pack_rows, unpack_rows
from scoreaudit.warehouse.schema import TEST, TestId
from scoreaudit.warehouse.store import spark_schema
from scoreaudit.warehouse.tables.analysis import HISTORIES, SHEETS

OTHER_TEST = [f"other_{name}" for name in TEST]


def write_histories(scope: Scope) -> None:
    scope.write(HISTORIES, histories(scope, scope.warehouse.read(SHEETS)))


def histories(scope: Scope, sheets: DataFrame) -> DataFrame:
    """sheets: of every test on file, since a test in scope needs its neighbours'."""
    links = [(*test, *other) for test in scope.sizes for other in (test, *linked_tests(test, scope.on_file))]
    scores = sheets.select(*TEST, "bundle", "scores").toDF(*OTHER_TEST, "bundle", "scores")
    wanted = scores.join(small_frame(sheets.sparkSession, links, [*TEST, *OTHER_TEST]), OTHER_TEST, "inner")
    return scope.by_test(wanted).applyInPandas(_link, spark_schema(HISTORIES))


def _link(rows: pd.DataFrame) -> pd.DataFrame:
    with worker_task():
        test = which_test(rows)
        bundles = {
            TestId(*other): [unpack_rows(packed) for packed in group.scores]
            for other, group in rows.sort_values("bundle").groupby(OTHER_TEST)
        }
        own = bundles.pop(test)
        others = {other: pa.concat_tables(parts) for other, parts in bundles.items()}
        history = pa.table(link_scores(test, pa.concat_tables(own)["student_id"], others))
        packed, start = [], 0
        for number, bundle in enumerate(own):
            packed.append({"bundle": number, "history": pack_rows(history.slice(start, len(bundle)))})
            start += len(bundle)
        return result_rows(HISTORIES, test, packed)
