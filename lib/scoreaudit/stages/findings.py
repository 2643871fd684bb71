"""`bundle_scores` to the result tables: each test's statistics are calibrated together, then published."""

from collections import defaultdict
from collections.abc import Collection
from functools import partial, reduce

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.detectors.steps import RESULT_TABLES, judge_test
from scoreaudit.sheets.bundles import to_frame
from scoreaudit.stages.ranks import with_paper_ranks
from scoreaudit.stages.scope import Scope
from scoreaudit.stages.workers import result_rows, which_test, worker_task
from scoreaudit.warehouse.packing import pack_rows, unpack_rows
from scoreaudit.warehouse.schema import TEST, Table, TestId
from scoreaudit.warehouse.store import side_by_side, spark_schema, unpacked
from scoreaudit.warehouse.tables.analysis import BUNDLE_SCORES, ITEM_MODELS
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_MEASURES


def write_findings(scope: Scope, with_old_rows: Collection[str] | None = None) -> dict[TestId, set[str]]:
    """Returns the tables that hold each test. with_old_rows: the only tables that held any of the tests, if known."""
    judged = judged_tests(scope, scope.read(BUNDLE_SCORES), scope.read(ITEM_MODELS)).persist()

    def publish(table: Table) -> None:
        if any(table.name in names for names in tables.values()):
            rows = unpacked(judged.where(F.col("frame") == table.name), table)
            scope.write(table, with_paper_ranks(rows) if table is CLASSROOM_MEASURES else rows)
        elif with_old_rows is None or table.name in with_old_rows:
            scope.write(table, scope.warehouse.empty(table))

    try:
        tables = _by_test(judged)
        side_by_side(partial(publish, table) for table in RESULT_TABLES.values())
    finally:
        judged.unpersist()
    return tables


def tables_by_test(scope: Scope) -> dict[TestId, set[str]]:
    """What `write_findings` returned, for a later job."""
    held = (scope.read(table).select(*TEST, F.lit(name).alias("frame")) for name, table in RESULT_TABLES.items())
    return _by_test(reduce(DataFrame.union, held).distinct())


def _by_test(frames: DataFrame) -> dict[TestId, set[str]]:
    tables = defaultdict(set)
    for *test, name in frames.select(*TEST, "frame").collect():
        tables[TestId(*test)].add(name)
    return tables


def judged_tests(scope: Scope, scores: DataFrame, models: DataFrame) -> DataFrame:
    """A row per test and result table, in the shape of `bundle_scores`."""
    settings = scope.settings

    def judge(rows: pd.DataFrame, unfitted: pd.DataFrame) -> pd.DataFrame:
        with worker_task():
            test = which_test(rows)
            scored = {
                name: [to_frame(unpack_rows(packed)) for packed in bundles.rows]
                for name, bundles in rows.sort_values("bundle").groupby("frame")
            }
            results = judge_test(scored, dict(zip(unfitted.model, unfitted.reason, strict=True)), settings)
            packed = [
                {
                    "bundle": 0,
                    "frame": name,
                    "rows": pack_rows(RESULT_TABLES[name].conform(frame.assign(**test._asdict()))),
                }
                for name, frame in results.items()
                if len(frame)
            ]
            return result_rows(BUNDLE_SCORES, test, packed)

    unfitted = models.where(F.col("reason").isNotNull()).select(*TEST, "model", "reason")
    return scope.by_test(scores).cogroup(scope.by_test(unfitted)).applyInPandas(judge, spark_schema(BUNDLE_SCORES))
