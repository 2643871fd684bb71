"""Make the tables known to SQL by name."""

import re
from os import PathLike
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from scoreaudit.errors import InputError
from scoreaudit.spark.paths import spelling
from scoreaudit.warehouse.opening import open_warehouse
from scoreaudit.warehouse.store import Warehouse, quoted
from scoreaudit.warehouse.tables import all_tables
from scoreaudit.warehouse.upkeep import stored_tables


def read_table(warehouse: str | PathLike[str], name: str, spark: SparkSession | None = None) -> DataFrame:
    """One table's current rows."""
    if name not in all_tables():
        raise InputError(f"{name}: there is no such table. docs/tables.md lists them.")
    return open_warehouse(str(warehouse), spark).read(all_tables()[name])


def register(warehouse: str | PathLike[str], database: str, spark: SparkSession | None = None) -> list[str]:
    """Add the tables to the session's catalog, where they lie. Returns their names."""
    opened = open_warehouse(str(warehouse), spark)
    creating = statements(opened, database)
    for table in stored_tables(opened):
        if opened.spark.catalog.tableExists(name := f"{quoted(database)}.{table.name}"):
            place = opened.spark.sql(f"DESCRIBE DETAIL {name}").collect()[0].location
            if spelling(opened.spark, unquote(place)) != unquote(spelling(opened.spark, opened.path(table))):
                raise InputError(f"{database}.{table.name}: another table has this name. Name another database.")
    for statement in creating:
        opened.spark.sql(statement)
    return [f"{database}.{table.name}" for table in stored_tables(opened)]


def statements(warehouse: Warehouse, database: str) -> list[str]:
    def literal(text: str) -> str:
        return "'" + re.sub(r"['\\{]", lambda mark: f"\\u{ord(mark[0]):04x}", text) + "'"

    if warehouse.schema:
        raise InputError(f"{warehouse.root}: its tables are in the catalog already. Query them there.")
    schema = quoted(database)
    return [f"CREATE SCHEMA IF NOT EXISTS {schema}"] + [
        f"CREATE TABLE IF NOT EXISTS {schema}.{table.name} USING DELTA LOCATION {literal(warehouse.path(table))}"
        for table in stored_tables(warehouse)
    ]


def query(warehouse: Warehouse, text: str) -> DataFrame:
    """One SELECT over the tables' plain names."""
    if not re.match(r"(?is)(\s|--[^\n]*\n|\()*(select|with)\b", text) or re.search(
        r"(?i)\binsert\s+(into|overwrite)", text
    ):
        raise InputError("The query does not only read. Give one SELECT.")
    for name in all_tables().keys() & set(re.findall(r"\w+", text.lower())):
        warehouse.read(all_tables()[name]).createOrReplaceTempView(name)
    try:
        return warehouse.spark.sql(text)
    except AnalysisException as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(f"The query cannot be run: {cause} docs/tables.md lists the tables and columns.") from None
