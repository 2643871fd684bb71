"""Open a warehouse, and check that this version can read it."""

import json

from pyspark.sql import SparkSession

from scoreaudit.errors import InputError
from scoreaudit.spark.session import get_spark
from scoreaudit.spark.workload import is_small_warehouse
from scoreaudit.warehouse.folder import usable
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables import all_tables

FORMAT = 2  # format 1 is read as it is, but its code would misread the files that this writes
MARKER = "_scoreaudit.json"
SEAL = "seal.json"


def open_warehouse(root: str, spark: SparkSession | None = None) -> Warehouse:
    """A warehouse that a run has written to. Starts Spark if there is none."""
    warehouse = Warehouse(spark or get_spark(is_small_warehouse(str(root))), root)
    if not is_warehouse(warehouse):
        raise InputError(f"{root}: there is no warehouse here. Check --warehouse, or use `scoreaudit run` first.")
    return warehouse


def is_warehouse(warehouse: Warehouse) -> bool:
    return _format_of(warehouse) is not None


def _format_of(warehouse: Warehouse) -> int | None:
    with usable(warehouse.root):
        if not warehouse.folder.exists(MARKER):
            return None
        text = warehouse.folder.read_text(MARKER)
    try:
        found = int(json.loads(text)["format"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{warehouse.root}/{MARKER}: it names no format. Restore it from a backup.") from None
    if found > FORMAT:
        raise InputError(
            f"{warehouse.root}: the warehouse has format {found}, and this version of scoreaudit knows only up to "
            f"{FORMAT}. Upgrade scoreaudit."
        )
    return found


def refuse_occupied(warehouse: Warehouse) -> None:
    """A new warehouse must not overwrite anything, such as a folder of input called `responses`."""
    if warehouse.folder.is_file():
        raise InputError(f"{warehouse.root}: this is a file. Give a folder.")
    if taken := sorted(warehouse.folder.modified().keys() & all_tables().keys()):
        raise InputError(
            f"{warehouse.root}: it is no warehouse, and a table would overwrite '{taken[0]}'. Give a new folder."
        )


def mark_as_warehouse(warehouse: Warehouse) -> None:
    """A new one, or one of an older format."""
    if (found := _format_of(warehouse)) != FORMAT:
        with usable(warehouse.root):
            write = warehouse.folder.write if found else warehouse.folder.write_whole
            write(MARKER, json.dumps({"format": FORMAT}).encode())
