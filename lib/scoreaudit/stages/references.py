"""`sheets` to references: one call of a grouped pandas UDF per test."""

from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import DataFrame

from scoreaudit.detectors.base import CannotFit
from scoreaudit.detectors.lending import make_reference
from scoreaudit.stages.cells import Cell, Group, for_each
from scoreaudit.stages.scope import Scope
from scoreaudit.stages.sheets import REFERENCE, sheet_of


def references(sheets: DataFrame, scope: Scope, for_year: int | None) -> DataFrame:
    """A cell for each test: its reference, or the `reason` why it has none."""

    def make(group: Group) -> Iterator[Cell]:
        try:
            yield Cell(group.test, None, REFERENCE, make_reference(sheet_of(group), scope.settings, for_year).row)
        except CannotFit as reason:
            yield Cell(group.test, None, "", pa.table({"reason": [str(reason)]}))

    return for_each(scope.by_test(sheets), make)
