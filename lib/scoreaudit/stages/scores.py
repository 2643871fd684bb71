"""`sheets` and `item_models` to `bundle_scores`: every detector's statistics, in one pass."""

from collections.abc import Iterator

import pandas as pd
from pyspark.sql import DataFrame

from scoreaudit.detectors.steps import reasons_for, score_bundle
from scoreaudit.stages.cells import Cell, Group, for_each, table_cell
from scoreaudit.stages.models import models_of, with_models
from scoreaudit.stages.scope import Scope
from scoreaudit.stages.sheets import SCORES, sheet_of
from scoreaudit.warehouse.tables.analysis import DATA_FAULTS
from scoreaudit.warehouse.tables.classrooms import ROOM_STATISTICS

UNFITTED = "unfitted"


def bundle_scores(sheets: DataFrame, models: DataFrame, scope: Scope) -> DataFrame:
    def score(group: Group) -> Iterator[Cell]:
        if SCORES not in group.frames:  # one large school can take the place of several bundles
            return
        test, fitted = group.test, models_of(group)
        for name, rows in score_bundle(sheet_of(group), fitted, scope.settings).items():
            is_typed = name == ROOM_STATISTICS.name
            yield table_cell(ROOM_STATISTICS, rows, test) if is_typed else Cell(test, group.bundle, name, rows)
        if group.bundle == 0:
            yield from (Cell(test, None, DATA_FAULTS.name, rows) for rows in group.parts(DATA_FAULTS.name))
            yield Cell(test, None, UNFITTED, pd.DataFrame(reasons_for(fitted).items(), columns=["model", "reason"]))

    return for_each(scope.by_bundle(with_models(sheets, models)), score)
