"""`bundle_scores` to the rows of the result tables: each test's statistics are calibrated together."""

from collections.abc import Iterator

from pyspark.sql import DataFrame

from scoreaudit.detectors.steps import RESULT_TABLES, judge_test
from scoreaudit.sheets.bundles import to_frame
from scoreaudit.stages.cells import Cell, Group, for_each, table_cell
from scoreaudit.stages.scope import Scope
from scoreaudit.stages.scores import UNFITTED
from scoreaudit.warehouse.tables.classrooms import ROOM_STATISTICS


def findings(scores: DataFrame, scope: Scope) -> DataFrame:
    """A cell for each test and result table that has rows."""

    def judge(group: Group) -> Iterator[Cell]:
        scored = {name: list(map(to_frame, group.parts(name))) for name in group.frames}
        unfitted = dict(scored.pop(UNFITTED)[0].itertuples(index=False))
        for name, rows in judge_test(scored, unfitted, scope.settings).items():
            if len(rows):
                yield table_cell(RESULT_TABLES[name], rows, group.test)

    return for_each(scope.by_test(scores.where(scores.frame != ROOM_STATISTICS.name)), judge)
