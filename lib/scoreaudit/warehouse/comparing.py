"""Compare two warehouses, whatever the order of their rows and the runs that wrote them."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.spark.frames import stacked
from scoreaudit.warehouse.schema import TEST, Table
from scoreaudit.warehouse.store import Warehouse

TOLERANCE = 1e-6


class Difference(NamedTuple):
    table: str
    test: str  # empty for a table that has no tests
    only_first: int  # rows with no match on the other side
    only_second: int


def differences(
    first: Warehouse, second: Warehouse, tables: Sequence[Table], tolerance: float = TOLERANCE
) -> list[Difference]:
    """Numbers match within a relative tolerance, and all else exactly. Packed rows and models show in the results."""

    def numbers_by_key(warehouse: Warehouse, name: str) -> DataFrame:
        rows = stacked(_comparable(warehouse, table) for table in tables)
        return rows.groupBy("name", "test", "key").agg(F.sort_array(F.collect_list("numbers")).alias(name))

    close = f"x <=> y OR abs(x - y) <= {float(tolerance)!r}D * greatest(abs(x), abs(y), 1E-3) AND abs(x - y) < 1E300"
    rows_match = f"zip_with(a, b, (xs, ys) -> forall(zip_with(xs, ys, (x, y) -> coalesce({close}, false)), m -> m))"
    matched = f"IF(a IS NULL OR b IS NULL, 0, size(filter({rows_match}, m -> m)))"
    unmatched = [F.expr(f"sum(IF({side} IS NULL, 0, size({side})) - {matched})").alias(side) for side in "ab"]
    both = numbers_by_key(first, "a").join(numbers_by_key(second, "b"), ["name", "test", "key"], "full")
    return sorted(Difference(*row) for row in both.groupBy("name", "test").agg(*unmatched).where("a + b > 0").collect())


def _comparable(warehouse: Warehouse, table: Table) -> DataFrame:
    rows = warehouse.read(table)
    columns = [column for column in table.columns if column.name not in ("rows", "parameters")]
    numbers = [f"`{name}`" for name, kind, _ in columns if pa.types.is_floating(kind)]
    exact = [
        f"array_sort(map_entries(`{name}`)) AS `{name}`" if pa.types.is_map(kind) else f"`{name}`"
        for name, kind, _ in columns
        if not pa.types.is_floating(kind)
    ]
    test = "concat_ws(' ', year, 'grade', grade, subject)" if set(TEST) <= set(rows.columns) else "''"
    return rows.selectExpr(
        f"'{table.name}' AS name",
        f"{test} AS test",
        f"to_json(struct({', '.join(exact)})) AS key",
        f"array({', '.join([*numbers, '0D'])}) AS numbers",
    )
