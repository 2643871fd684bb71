"""The results that pool every test. Bundles of schools are summed up apart, so that no task holds every room."""

from collections.abc import Iterator, Mapping

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.detectors.pooled.registry import NEEDED_COLUMNS, POOLED_TABLES, pooled_results
from scoreaudit.detectors.steps import joined
from scoreaudit.spark.frames import json_rows, sql_columns
from scoreaudit.stages.cells import CELLS, Cell, Group, for_each, packed, table_cell, together
from scoreaudit.stages.scope import Scope
from scoreaudit.warehouse.schema import TEST, Table, TestId
from scoreaudit.warehouse.tables.inputs import ITEMS

STUDENTS_PER_BUNDLE, FEWEST_BUNDLES = 1_000_000, 2


def summaries(tables: Mapping[Table, DataFrame], scope: Scope) -> DataFrame:
    """Cells of the pooled tables. tables: the rows of those in NEEDED_COLUMNS."""
    n_bundles = max(FEWEST_BUNDLES, sum(scope.on_file.values()) // STUDENTS_PER_BUNDLE)
    results = pooled_results(scope.settings, n_subjects=len({test.subject for test in scope.on_file}))

    def sum_up(group: Group) -> Iterator[Cell]:
        rows = {table.name: group.rows(table, columns).to_pandas() for table, columns in NEEDED_COLUMNS.items()}
        for number, result in enumerate(results):
            for name, sums in result.sum_up(rows).items():
                for test, part in sums.groupby(TEST) if result.by_test else [(None, sums)]:
                    yield Cell(test and TestId(int(test[0]), int(test[1]), test[2]), number, name, part)

    def combine(group: Group) -> Iterator[Cell]:
        sums = {name: joined([part.to_pandas() for part in group.parts(name)]) for name in group.frames}
        for name, rows in results[group.bundle].combine(sums).items():
            if len(rows):
                yield table_cell(POOLED_TABLES[name], rows)

    def in_bundles(table: Table) -> DataFrame:
        to_all = F.explode(F.sequence(F.lit(0), F.lit(n_bundles - 1)))
        bundle = to_all if table == ITEMS else F.pmod(F.hash("school_id"), F.lit(n_bundles))
        return packed(tables[table].select(*NEEDED_COLUMNS[table], bundle.alias("bundle")), table.name, ["bundle"])

    # One cell of nothing, so that an empty archive has its results too.
    nothing = json_rows(tables[ITEMS].sparkSession, [{"bundle": 0, "frame": ""}], sql_columns(CELLS))
    given = together(*map(in_bundles, NEEDED_COLUMNS), nothing)
    sums = for_each(given.repartition(2 * n_bundles, "bundle").groupBy("bundle"), sum_up)
    return for_each(sums.repartition(2 * n_bundles, "bundle", *TEST).groupBy("bundle", *TEST), combine)
