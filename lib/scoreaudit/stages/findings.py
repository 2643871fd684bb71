"""`bundle_scores` to the result tables: each test's statistics are calibrated together, then published."""

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.detectors.steps import RESULT_TABLES, judge_test
from scoreaudit.sheets.bundles import to_frame
from scoreaudit.stages.publishing import CELLS, as_cells, publish
from scoreaudit.stages.scope import Scope
from scoreaudit.stages.workers import which_test, worker_task
from scoreaudit.warehouse.packing import unpack_rows
from scoreaudit.warehouse.schema import TEST
from scoreaudit.warehouse.tables.analysis import BUNDLE_SCORES, ITEM_MODELS


def write_findings(scope: Scope) -> None:
    judged = judged_tests(scope, scope.read(BUNDLE_SCORES), scope.read(ITEM_MODELS))
    publish(scope.warehouse, list(RESULT_TABLES.values()), judged, scope.tests)


def judged_tests(scope: Scope, scores: DataFrame, models: DataFrame) -> DataFrame:
    """A cell for each test and result table."""
    settings, run_id = scope.settings, scope.run_id

    def judge(rows: pd.DataFrame, unfitted: pd.DataFrame) -> pd.DataFrame:
        with worker_task():
            test = which_test(rows)._asdict()
            scored = {
                name: [to_frame(unpack_rows(packed)) for packed in bundles.rows]
                for name, bundles in rows.sort_values("bundle").groupby("frame")
            }
            results = judge_test(scored, dict(zip(unfitted.model, unfitted.reason, strict=True)), settings)
            return as_cells({RESULT_TABLES[name]: frame.assign(**test) for name, frame in results.items()}, run_id)

    unfitted = models.where(F.col("reason").isNotNull()).select(*TEST, "model", "reason")
    return scope.by_test(scores).cogroup(scope.by_test(unfitted)).applyInPandas(judge, CELLS)
