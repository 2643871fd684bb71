"""Compact the tables, and delete the files of their old versions. The caller holds the lock."""

from collections.abc import Callable
from functools import partial

from delta import DeltaTable

from scoreaudit.spark.frames import side_by_side
from scoreaudit.spark.session import FEW_ROWS, with_properties
from scoreaudit.warehouse.schema import Table
from scoreaudit.warehouse.store import STAGING, Warehouse
from scoreaudit.warehouse.tables import all_tables

MOST_BYTES_IN_A_FILE = 2**26  # a worker takes a file whole


def stored_tables(warehouse: Warehouse) -> list[Table]:
    return [table for _, table in sorted(all_tables().items()) if warehouse.exists(table)]


def compact_all(warehouse: Warehouse) -> None:
    def is_in_pieces(table: Table) -> bool:
        tests = [file.test for file in warehouse.files(table)]
        return len(set(tests)) < len(tests)

    with with_properties(warehouse.spark, {"spark.databricks.delta.optimize.maxFileSize": str(MOST_BYTES_IN_A_FILE)}):
        _for_each(warehouse, is_in_pieces, lambda table: table.optimize().executeCompaction())


def vacuum_all(warehouse: Warehouse, keep_old_versions: bool) -> None:
    """Without old versions, what a killed run left uncommitted goes too."""

    def has_old_files(table: Table) -> bool:
        stored = {
            path for path in warehouse.folder.files(table.name) if "/_delta_log/" not in path and "/." not in path
        }
        return bool(stored - {f"{table.name}/{file.path}" for file in warehouse.files(table)})

    unfinished = warehouse.folder.sizes(f"{{{','.join(all_tables())}}}/*/_temporary")
    for hidden_from_vacuum in (STAGING, *unfinished):
        warehouse.folder.delete(hidden_from_vacuum)
    if keep_old_versions:
        return _for_each(warehouse, has_old_files, DeltaTable.vacuum)
    with with_properties(warehouse.spark, {"spark.databricks.delta.retentionDurationCheck.enabled": "false"}):
        _for_each(warehouse, has_old_files, lambda table: table.vacuum(0))


def _for_each(warehouse: Warehouse, needs_it: Callable[[Table], bool], action: Callable[[DeltaTable], object]) -> None:
    """Spark takes a second over a table even where there is nothing to do."""

    def act(table: Table) -> None:
        warehouse.before_write()
        action(DeltaTable.forPath(warehouse.spark, warehouse.path(table)))

    with with_properties(warehouse.spark, FEW_ROWS):
        side_by_side(partial(act, table) for table in stored_tables(warehouse) if needs_it(table))
