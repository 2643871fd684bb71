"""Open a warehouse, and check that this version can read it."""

from pyspark.sql import SparkSession

from scoreaudit.errors import InputError
from scoreaudit.permissions import protect
from scoreaudit.spark.paths import files_under, spelling, usable, without_globs
from scoreaudit.spark.session import get_spark
from scoreaudit.spark.workload import is_small_warehouse
from scoreaudit.warehouse.migration import HISTORIES
from scoreaudit.warehouse.runs import last_run
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables import all_tables
from scoreaudit.warehouse.tables.analysis import SHEETS

SEAL, SEALED_CODE = "seal.json", "scoreaudit.zip"  # written last, and first


def open_warehouse(root: str, spark: SparkSession | None = None) -> Warehouse:
    """A warehouse that a run has written to. Starts Spark if there is none."""
    warehouse = Warehouse(spark or get_spark(is_small_warehouse(str(root))), root)
    is_seal(warehouse)
    if last_run(warehouse) is None:
        raise InputError(f"{root}: there is no warehouse here. Check --warehouse, or use `scoreaudit run` first.")
    return warehouse


def is_seal(warehouse: Warehouse) -> bool:
    """Refuses one that was not finished, since any of its tables may be missing."""
    if warehouse.schema:
        return False
    with usable(warehouse.root, "Check the path."):
        found = files_under(warehouse.spark, f"{without_globs(warehouse.folder)}/{{{SEAL},{SEALED_CODE}}}")
    has_list = any(path.endswith(SEAL) for path in found)
    if found and not has_list and not warehouse.exists(SHEETS):
        raise InputError(f"{warehouse.root}: this is a seal that was never finished. Delete it, and seal again.")
    return has_list


def own_entries() -> set[str]:
    """All that a warehouse's or a seal's folder may hold."""
    return {*all_tables(), HISTORIES.name, SEAL, SEALED_CODE}


def protect_folder(warehouse: Warehouse) -> None:
    if warehouse.on_disk:
        protect(warehouse.on_disk, own_entries())


def refuse_occupied(warehouse: Warehouse) -> None:
    """A new warehouse must not overwrite anything, such as a folder of input called `responses`."""
    spark = warehouse.spark
    if warehouse.schema:
        if warehouse.schema == "`default`" or not spark.catalog.databaseExists(warehouse.schema):
            raise InputError(f"{warehouse.root}: there is no such schema of its own. Make one with CREATE SCHEMA.")
        found = {row.tableName for row in spark.sql(f"SHOW TABLES IN {warehouse.schema}").collect() if row.namespace}
    else:
        with usable(warehouse.root):
            files = files_under(spark, f"{without_globs(warehouse.folder)}/{{{','.join(all_tables())}}}")
        found = {path.removeprefix(spelling(spark, warehouse.folder)).split("/")[1] for path in files}
    if taken := sorted(found & all_tables().keys()):
        raise InputError(
            f"{warehouse.root}: it is no warehouse, and a table would overwrite '{taken[0]}'. Use another."
        )
