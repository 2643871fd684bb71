"""Read a table as it is now, whatever is written to it later."""

from delta import DeltaTable
from pyspark.sql import DataFrame

from scoreaudit.warehouse.schema import Table
from scoreaudit.warehouse.store import Warehouse


def read_pinned(warehouse: Warehouse, table: Table) -> DataFrame:
    """A plain read follows the table, so rows worked out from it would change once the first of them were written."""
    path = warehouse.path(table)
    version = DeltaTable.forPath(warehouse.spark, path).history(1).collect()[0].version
    return warehouse.spark.read.format("delta").option("versionAsOf", version).load(path)
