"""Compact the tables, and delete the files of their old versions."""

from functools import partial

from delta import DeltaTable

from scoreaudit.inputs.sql import configured
from scoreaudit.warehouse.schema import Table
from scoreaudit.warehouse.store import Warehouse, side_by_side
from scoreaudit.warehouse.tables import all_tables


def stored_tables(warehouse: Warehouse) -> list[Table]:
    return [table for _, table in sorted(all_tables().items()) if warehouse.exists(table)]


def vacuum_all(warehouse: Warehouse, hours: float) -> None:
    """The caller holds the lock, so no writer's files can be mistaken for old ones."""

    def vacuum(table: Table) -> None:
        warehouse.before_write()
        DeltaTable.forPath(warehouse.spark, warehouse.path(table)).vacuum(hours)

    with configured(warehouse.spark, "spark.databricks.delta.retentionDurationCheck.enabled", "false"):
        side_by_side(partial(vacuum, table) for table in stored_tables(warehouse))
