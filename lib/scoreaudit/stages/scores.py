"""`sheets`, `histories` and `item_models` to `bundle_scores`: every detector's statistics, in one pass."""

import pandas as pd
from pyspark.sql import DataFrame

from scoreaudit.detectors.steps import score_bundle
from scoreaudit.spark.frames import spark_schema
from scoreaudit.stages.models import read_bundles, unpack_models
from scoreaudit.stages.scope import Scope
from scoreaudit.stages.workers import result_rows, unpack_sheet, which_test, worker_task
from scoreaudit.warehouse.packing import pack_rows
from scoreaudit.warehouse.schema import TEST
from scoreaudit.warehouse.tables.analysis import BUNDLE_SCORES, ITEM_MODELS


def write_scores(scope: Scope) -> None:
    scope.write(BUNDLE_SCORES, bundle_scores(scope, read_bundles(scope), scope.read(ITEM_MODELS)))


def bundle_scores(scope: Scope, bundles: DataFrame, models: DataFrame) -> DataFrame:
    settings = scope.settings

    def score(rows: pd.DataFrame, model_rows: pd.DataFrame) -> pd.DataFrame:
        with worker_task():
            if rows.empty:  # one large school can take the place of several bundles
                return result_rows(BUNDLE_SCORES, which_test(model_rows), [])
            frames = score_bundle(unpack_sheet(rows), unpack_models(model_rows), settings)
            packed = [
                {"bundle": rows.bundle.iloc[0], "frame": name, "rows": pack_rows(frames[name])} for name in frames
            ]
            return result_rows(BUNDLE_SCORES, which_test(rows), packed)

    fitted = models.select(*TEST, "model", "reason", "parameters")
    return scope.by_bundle(bundles).cogroup(scope.by_bundle(fitted)).applyInPandas(score, spark_schema(BUNDLE_SCORES))
