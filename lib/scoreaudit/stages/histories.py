"""`sheets` to `histories`: each student's other scores, in this year and the adjacent ones."""

import pandas as pd
import pyarrow as pa

from scoreaudit.sheets.history import link_scores, linked_tests
from scoreaudit.spark.frames import spark_schema
from scoreaudit.stages.dealing import for_each_test
from scoreaudit.stages.scope import Scope
from scoreaudit.stages.workers import result_rows, which_test, worker_task
from scoreaudit.warehouse.packing import pack_rows, unpack_rows
from scoreaudit.warehouse.schema import TEST, TestId
from scoreaudit.warehouse.tables.analysis import HISTORIES, SHEETS

OTHER_TEST = [f"other_{name}" for name in TEST]


def write_histories(scope: Scope) -> None:
    links = [(other, test._asdict()) for test in scope.sizes for other in (test, *linked_tests(test, scope.on_file))]
    sheets = scope.warehouse.read(SHEETS, {other for other, _ in links})
    scores = sheets.select(*TEST, "bundle", "scores").toDF(*OTHER_TEST, "bundle", "scores")
    wanted = for_each_test(scores, links, "year int, grade int, subject string", on=OTHER_TEST)
    scope.write(HISTORIES, scope.by_test(wanted).applyInPandas(_link, spark_schema(HISTORIES)))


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
