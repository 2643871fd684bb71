"""`bundle_scores` to the result tables: each test's statistics are calibrated together, then published."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.detectors.steps import RESULT_TABLES, judge_test
from scoreaudit.sheets.bundles import to_frame
from scoreaudit.stages.ranks import with_paper_ranks
from scoreaudit.stages.scope import Scope
from scoreaudit.stages.workers import result_rows, use_one_core, which_test
from scoreaudit.warehouse.packing import pack_rows, unpack_rows
from scoreaudit.warehouse.schema import TEST, Table
from scoreaudit.warehouse.store import spark_schema
from scoreaudit.warehouse.tables.analysis import BUNDLE_SCORES, ITEM_MODELS
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_MEASURES

TABLES_AT_ONCE = 4  # a small Delta commit mostly waits


def write_findings(scope: Scope) -> None:
    judged = judged_tests(scope, scope.read(BUNDLE_SCORES), scope.read(ITEM_MODELS)).persist()
    with_rows = {row.frame for row in judged.select("frame").collect()}

    def publish(table: Table) -> None:
        rows = _unpacked(judged, table) if table.name in with_rows else scope.warehouse.empty(table)
        scope.write(table, with_paper_ranks(rows) if table is CLASSROOM_MEASURES else rows)

    with ThreadPoolExecutor(TABLES_AT_ONCE) as pool:
        list(pool.map(publish, RESULT_TABLES.values()))
    judged.unpersist()


def judged_tests(scope: Scope, scores: DataFrame, models: DataFrame) -> DataFrame:
    """A row per test and result table, in the shape of `bundle_scores`."""
    settings = scope.settings

    def judge(rows: pd.DataFrame, unfitted: pd.DataFrame) -> pd.DataFrame:
        use_one_core()
        test = which_test(rows)
        scored = {
            name: [to_frame(unpack_rows(packed)) for packed in bundles.rows]
            for name, bundles in rows.sort_values("bundle").groupby("frame")
        }
        results = judge_test(scored, dict(zip(unfitted.model, unfitted.reason, strict=True)), settings)
        packed = [
            {"bundle": 0, "frame": name, "rows": pack_rows(RESULT_TABLES[name].conform(frame.assign(**test._asdict())))}
            for name, frame in results.items()
            if len(frame)
        ]
        return result_rows(BUNDLE_SCORES, test, packed)

    unfitted = models.where(F.col("reason").isNotNull()).select(*TEST, "model", "reason")
    return scope.by_test(scores).cogroup(scope.by_test(unfitted)).applyInPandas(judge, spark_schema(BUNDLE_SCORES))


def _unpacked(judged: DataFrame, table: Table) -> DataFrame:
    def unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for packed in batch["rows"]:
                yield from unpack_rows(packed.as_py()).to_batches(max_chunksize=50_000)

    return judged.where(F.col("frame") == table.name).select("rows").mapInArrow(unpack, spark_schema(table))
