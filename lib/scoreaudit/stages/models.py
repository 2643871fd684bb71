"""`sheets` and `histories` to `item_models`: one call of a grouped pandas UDF per test."""

from typing import Any

import pandas as pd
from pyspark.sql import DataFrame

from scoreaudit.detectors.base import CannotFit
from scoreaudit.detectors.steps import MODELS, fit_models
from scoreaudit.spark.frames import spark_schema
from scoreaudit.stages.scope import Scope
from scoreaudit.stages.workers import result_rows, unpack_sheet, which_test, worker_task
from scoreaudit.warehouse.packing import pack_model, unpack_model
from scoreaudit.warehouse.tables.analysis import HISTORIES, ITEM_MODELS, SHEETS


def write_models(scope: Scope) -> None:
    scope.write(ITEM_MODELS, item_models(scope, read_bundles(scope)))


def read_bundles(scope: Scope) -> DataFrame:
    """Two rows per bundle, one with its sheet and one with its history. Grouping brings them together."""
    return scope.read(SHEETS).drop("scores").unionByName(scope.read(HISTORIES), allowMissingColumns=True)


def item_models(scope: Scope, bundles: DataFrame) -> DataFrame:
    settings = scope.settings

    def fit_test(rows: pd.DataFrame) -> pd.DataFrame:
        with worker_task():
            models = fit_models(unpack_sheet(rows), settings)
            return result_rows(
                ITEM_MODELS, which_test(rows), [_model_row(name, model) for name, model in models.items()]
            )

    return scope.by_test(bundles).applyInPandas(fit_test, spark_schema(ITEM_MODELS))


def unpack_models(rows: pd.DataFrame) -> dict[str, Any]:
    """rows: one test's rows of `item_models`."""
    return {
        name: CannotFit(reason) if parameters is None else unpack_model(parameters, MODELS[name].kind)
        for name, reason, parameters in zip(rows.model, rows.reason, rows.parameters, strict=True)
    }


def _model_row(name: str, model: Any) -> dict[str, Any]:
    if isinstance(model, CannotFit):
        return {"model": name, "reason": str(model)}
    # A model that wraps an iterative fit reports that fit's convergence.
    fit = next((part for part in (model, *vars(model).values()) if hasattr(part, "converged")), None)
    convergence = {field: getattr(fit, field, None) for field in ("converged", "iterations", "log_likelihood")}
    return {"model": name, "parameters": pack_model(model), **convergence}
