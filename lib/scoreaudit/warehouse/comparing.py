"""Compare two warehouses, whatever the order of their rows and the runs that wrote them."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.spark.frames import side_by_side
from scoreaudit.warehouse.schema import TEST, Table
from scoreaudit.warehouse.store import Warehouse

TOLERANCE = 1e-6


class Difference(NamedTuple):
    table: str
    test: str  # empty for a table that has no tests
    only_first: int  # rows with no match on the other side
    only_second: int


def differences(
    first: Warehouse, second: Warehouse, tables: Sequence[Table], tolerance: float = TOLERANCE, is_older: bool = False
) -> list[Difference]:
    """Numbers match within a relative tolerance, and all else exactly. Packed rows and models show in the results.

    is_older: another version wrote the first, which is not held to columns that it did not have.
    """

    def numbers_by_key(warehouse: Warehouse, table: Table, name: str) -> DataFrame:
        return (
            _comparable(warehouse, table, {"rows", "parameters", *(first.lacks(table) if is_older else ())})
            .groupBy("test", "key")
            .agg(F.sort_array(F.collect_list("numbers")).alias(name))
        )

    def compare(table: Table) -> list[Difference]:
        both = numbers_by_key(first, table, "a").join(numbers_by_key(second, table, "b"), ["test", "key"], "full")
        return [
            Difference(table.name, *row) for row in both.groupBy("test").agg(*unmatched).where("a + b > 0").collect()
        ]

    close = f"x <=> y OR abs(x - y) <= {float(tolerance)!r}D * greatest(abs(x), abs(y), 1E-3) AND abs(x - y) < 1E300"
    rows_match = f"zip_with(a, b, (xs, ys) -> forall(zip_with(xs, ys, (x, y) -> coalesce({close}, false)), m -> m))"
    matched = f"IF(a IS NULL OR b IS NULL, 0, size(filter({rows_match}, m -> m)))"
    unmatched = [F.expr(f"sum(IF({side} IS NULL, 0, size({side})) - {matched})").alias(side) for side in "ab"]
    return sorted(chain.from_iterable(side_by_side(partial(compare, table) for table in tables)))


def _comparable(warehouse: Warehouse, table: Table, ignored: set[str]) -> DataFrame:
    rows = warehouse.read(table)
    columns = [column for column in table.columns if column.name not in ignored]
    numbers = [f"`{name}`" for name, kind, _ in columns if pa.types.is_floating(kind)]
    exact = [
        f"array_sort(map_entries(`{name}`)) AS `{name}`" if pa.types.is_map(kind) else f"`{name}`"
        for name, kind, _ in columns
        if not pa.types.is_floating(kind)
    ]
    test = "concat_ws(' ', year, 'grade', grade, subject)" if set(TEST) <= set(rows.columns) else "''"
    return rows.selectExpr(
        f"{test} AS test",
        f"to_json(struct({', '.join(exact)})) AS key",
        f"array({', '.join([*numbers, '0D'])}) AS numbers",
    )
