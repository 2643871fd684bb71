"""A table's current Parquet files, whole. Arrow decodes them several times faster than Spark passes rows to Python."""

import re
from collections.abc import Collection
from urllib.parse import unquote

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.errors import InputError
from scoreaudit.warehouse.folder import Folder, without_globs
from scoreaudit.warehouse.schema import TEST, Table, TestId
from scoreaudit.warehouse.store import Warehouse, json_rows

_FOLDERS = re.compile(r".*/year=(-?\d+)/grade=(-?\d+)/subject=([^/]*)/[^/]+")


def read_data_files(warehouse: Warehouse, table: Table, tests: Collection[TestId] | None) -> DataFrame:
    """The test and `content` of each file of a partitioned table. With no deletion vectors, all their rows count."""
    found = {}
    # Versions of Delta escape these paths differently, but a file's own name is plain and unique.
    current = {path.rpartition("/")[2] for path in warehouse.read(table).inputFiles()}
    root = warehouse.path(table)
    listed = Folder(warehouse.spark, root).files() if current else []
    for path in (f"{root}/{file}" for file in listed if file.rpartition("/")[2] in current):
        if not (folders := _FOLDERS.fullmatch(path)):
            raise InputError(f"{root}: another program has rearranged it. Load a new warehouse.")
        test = TestId(int(folders[1]), int(folders[2]), unquote(folders[3]))
        if tests is None or test in tests:
            found[path] = test
    if not found:
        return warehouse.empty(table).select(*TEST, F.lit(b"").alias("content"))
    names = [test._asdict() | {"name": path.rpartition("/")[2]} for path, test in found.items()]
    owners = json_rows(warehouse.spark, names, "year int, grade int, subject string, name string")
    files = warehouse.spark.read.format("binaryFile").load([without_globs(path) for path in found])
    named = files.selectExpr("substring_index(path, '/', -1) AS name", "content")
    return named.join(F.broadcast(owners), "name", "inner").drop("name")
