"""The maintenance job."""

from pyspark.sql import SparkSession

from scoreaudit.pipeline import Place
from scoreaudit.spark.properties import with_properties
from scoreaudit.warehouse.lock import Lock
from scoreaudit.warehouse.opening import open_warehouse
from scoreaudit.warehouse.tables.runs import WRITE_LOCK
from scoreaudit.warehouse.upkeep import compact, stored_tables, vacuum


def maintain(warehouse: Place, spark: SparkSession | None = None, *, keep_old_versions: bool = True) -> list[str]:
    """Compact every table, and delete files that have been out of use for 7 days, or at all. Returns the tables."""
    opened = open_warehouse(str(warehouse), spark)
    with with_properties(opened.spark), Lock(opened) as lock:
        tables = stored_tables(opened)
        compact(lock.warehouse, tables)
        vacuum(lock.warehouse, tables, keep_old_versions)
        vacuum(lock.warehouse, [WRITE_LOCK], keep_old_versions=True)
    return [table.name for table in tables]
