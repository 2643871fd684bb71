"""`sheets` to `item_models`: one call of a grouped pandas UDF per test."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame

from scoreaudit.detectors.base import CannotFit
from scoreaudit.detectors.steps import MODEL_KINDS, fit_models
from scoreaudit.stages.cells import Cell, Group, for_each, packed, together, unpacked
from scoreaudit.stages.scope import Scope
from scoreaudit.stages.sheets import sheet_of
from scoreaudit.warehouse.packing import model_from, parameters_of
from scoreaudit.warehouse.tables.analysis import ITEM_MODELS


def item_models(sheets: DataFrame, scope: Scope) -> DataFrame:
    def fit_test(group: Group) -> Iterator[Cell]:
        models = fit_models(sheet_of(group), scope.settings)
        rows = [group.test._asdict() | _model_row(name, model) for name, model in models.items()]
        yield Cell(group.test, None, ITEM_MODELS.name, pa.Table.from_pylist(rows, ITEM_MODELS.arrow_schema))

    return unpacked(for_each(scope.by_test(sheets), fit_test), ITEM_MODELS)


def with_models(sheets: DataFrame, models: DataFrame) -> DataFrame:
    return together(sheets, packed(models, ITEM_MODELS.name))


def models_of(group: Group) -> dict[str, Any]:
    rows = group.rows(ITEM_MODELS)
    return {
        name: model_from(parameters.values, MODEL_KINDS[name]) if reason is None else CannotFit(reason)
        for name, reason, parameters in zip(
            rows["model"].to_pylist(), rows["reason"].to_pylist(), rows["parameters"], strict=True
        )
    }


def _model_row(name: str, model: Any) -> dict[str, Any]:
    if isinstance(model, CannotFit):
        return {"model": name, "reason": str(model)}
    # A model that wraps an iterative fit reports that fit's convergence.
    fit = next((part for part in (model, *vars(model).values()) if hasattr(part, "converged")), None)
    convergence = {field: getattr(fit, field, None) for field in ("converged", "iterations", "log_likelihood")}
    return {"model": name, "parameters": list(parameters_of(model)), **convergence}
