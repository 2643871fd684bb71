"""A warehouse whose new tables stay in Spark's cache, for results that are recomputed but must not be stored."""

from collections.abc import Collection
from typing import Any, Self

from pyspark.sql import DataFrame

from scoreaudit.warehouse.schema import Table
from scoreaudit.warehouse.store import Warehouse


class Unsaved(Warehouse):
    """Reads the `stored` tables from a warehouse, and all others from what it was given. It writes nothing."""

    def __init__(self, source: Warehouse, stored: Collection[Table]) -> None:
        super().__init__(source.spark, source.root)
        self._stored, self._cached, self._may_cache = stored, list[DataFrame](), False
        self.written: dict[Table, DataFrame] = {}

    def __enter__(self) -> Self:
        self._may_cache = True
        return self

    def __exit__(self, *_: object) -> None:
        for rows in reversed(self._cached):
            rows.unpersist()

    def release(self, cached: DataFrame) -> None:
        self._cached.append(cached)

    def _load(self, table: Table, **options: Any) -> DataFrame | None:
        return super()._load(table, **options) if table in self._stored else self.written.get(table)

    def _write(self, table: Table, rows: DataFrame, mode: str, **options: str) -> None:
        if table in self.written:
            kept = "true" if mode == "append" else f"NOT coalesce({options.get('replaceWhere', 'true')}, false)"
            rows = self.written[table].where(kept).unionByName(rows)
        if table.partitioned and self._may_cache:  # several stages read these
            self._cached.append(rows.persist())
        self.written[table] = rows
