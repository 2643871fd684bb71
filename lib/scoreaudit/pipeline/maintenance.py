"""The maintenance job."""

from pyspark.sql import SparkSession

from scoreaudit.pipeline import Place
from scoreaudit.warehouse.lock import Lock
from scoreaudit.warehouse.opening import open_warehouse
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.upkeep import compact_all, stored_tables, vacuum_all


def maintain(warehouse: Place, spark: SparkSession | None = None, *, keep_old_versions: bool = True) -> list[str]:
    """Compact every table, and delete files that have been out of use for 7 days, or at all. Returns the tables."""
    opened = open_warehouse(str(warehouse), spark)
    with Lock(opened) as lock:
        held = Warehouse(opened.spark, opened.root, lock.check)
        compact_all(held)
        vacuum_all(held, keep_old_versions)
    return [table.name for table in stored_tables(opened)]
