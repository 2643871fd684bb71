"""`sheets` to the rows of `validation`: each test's trials run in one call of a UDF, and Spark counts the alarms."""

import math
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from statsmodels.stats.proportion import proportion_confint

from scoreaudit.spark.frames import collect
from scoreaudit.stages.cells import Cell, Group, for_each, table_cell, unpacked
from scoreaudit.stages.ranks import ranked
from scoreaudit.stages.scope import Scope
from scoreaudit.stages.sheets import sheet_of
from scoreaudit.studies.validation.trials import run_trials
from scoreaudit.warehouse.schema import DOUBLE, INT, ROOM, ROOM_COLUMNS, TEST, TEST_COLUMNS, TEXT, Column, Table
from scoreaudit.warehouse.tables.classrooms import ROOM_STATISTICS
from scoreaudit.warehouse.tables.validation import VALIDATION

COUNTED_BY = ["condition", "rule", "breakdown", "fifth"]
_TRAITS = ("condition", "breakdown", "fifth")
_TRIAL = Column("trial", INT, "")
_ROOM = (*TEST_COLUMNS, _TRIAL, *ROOM_COLUMNS)
_TABLES = (
    Table("alarms", "", (*_ROOM, Column("rule", TEXT, ""), Column("alarm", DOUBLE, ""))),
    Table("traits", "", (*_ROOM, *(column for column in VALIDATION.columns if column.name in _TRAITS))),
    replace(ROOM_STATISTICS, columns=(_TRIAL, *ROOM_STATISTICS.columns)),
)


def alarm_rates(sheets: DataFrame, scope: Scope, rooms_per_scenario: int) -> pd.DataFrame:
    """The rooms of each scenario are shared out among the tests by their size."""
    total, room = sum(scope.sizes.values()), [*TEST, "trial", *ROOM]

    def try_test(group: Group) -> Iterator[Cell]:
        quota = math.ceil(rooms_per_scenario * scope.sizes[group.test] / total)
        for trial, frames in enumerate(run_trials(sheet_of(group), scope.settings, quota)):
            yield from (table_cell(table, frames[table.name].assign(trial=trial), group.test) for table in _TABLES)

    cells = for_each(scope.by_test(sheets), try_test).persist()
    try:
        cells.count()
        alarms, traits, statistics = (unpacked(cells, table) for table in _TABLES)
        paper = ranked(statistics, [*TEST, "trial"]).selectExpr(*room, "'paper' AS rule", "double(paper_flag) AS alarm")
        groups = alarms.unionByName(paper.dropna()).join(traits, room, "inner").groupBy(COUNTED_BY)
        (counts,) = collect(groups.agg(F.expr("count(*) AS n_rooms"), F.expr("count_if(alarm = 1) AS n_alarms")))
    finally:
        cells.unpersist()
    low, high = proportion_confint(counts.n_alarms, counts.n_rooms, method="wilson")
    return counts.assign(rate=counts.n_alarms / counts.n_rooms, ci_low=low, ci_high=high).sort_values(COUNTED_BY)
