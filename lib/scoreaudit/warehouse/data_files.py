"""A table's current Parquet files, whole. Arrow decodes them several times faster than Spark passes rows to Python."""

import re
from collections.abc import Collection
from urllib.parse import unquote

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.errors import InputError
from scoreaudit.warehouse.folder import without_globs
from scoreaudit.warehouse.schema import TEST, Table, TestId
from scoreaudit.warehouse.store import Warehouse, json_rows

_FOLDERS = re.compile(r".*/year=(-?\d+)/grade=(-?\d+)/subject=([^/]*)/[^/]+")


def read_data_files(warehouse: Warehouse, table: Table, tests: Collection[TestId] | None) -> DataFrame:
    """The test and `content` of each file of a partitioned table. With no deletion vectors, all their rows count."""
    found = {}
    for path in map(unquote, warehouse.read(table).inputFiles()):
        if not (folders := _FOLDERS.fullmatch(path)):
            raise InputError(f"{warehouse.path(table)}: another program has rearranged it. Load a new warehouse.")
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
