"""Compact the tables, and delete the files of their old versions. The caller holds the lock."""

from collections.abc import Collection
from functools import partial

from scoreaudit.spark.frames import side_by_side
from scoreaudit.spark.properties import with_properties
from scoreaudit.warehouse.migration import HISTORIES
from scoreaudit.warehouse.schema import Table
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables import all_tables
from scoreaudit.warehouse.tables.runs import WRITE_LOCK


def stored_tables(warehouse: Warehouse) -> list[Table]:
    return [table for _, table in sorted(all_tables().items()) if table != WRITE_LOCK and warehouse.exists(table)]


def compact(warehouse: Warehouse, tables: Collection[Table]) -> None:
    side_by_side(partial(warehouse.alter, table, "OPTIMIZE {}") for table in tables)


def vacuum(warehouse: Warehouse, tables: Collection[Table], keep_old_versions: bool) -> None:
    """Without old versions, what a killed run left uncommitted goes too."""

    def vacuum_one(table: Table) -> None:
        if not keep_old_versions and "deletionVectors" in warehouse.detail(table).tableFeatures:
            warehouse.alter(table, "REORG TABLE {} APPLY (PURGE)")  # a vector hides rows that the file still holds
        warehouse.alter(table, "VACUUM {}" if keep_old_versions else "VACUUM {} RETAIN 0 HOURS")

    retired = [HISTORIES] if warehouse.exists(HISTORIES) else []
    properties = {
        "spark.databricks.delta.retentionDurationCheck.enabled": str(keep_old_versions).lower(),
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": "4",  # Delta would list a table in 10,000 tasks
    }
    with with_properties(warehouse.spark, properties):
        side_by_side(partial(vacuum_one, table) for table in (*tables, *retired))
