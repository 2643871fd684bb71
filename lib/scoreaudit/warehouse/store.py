"""Read and write the warehouse's Delta tables."""

from collections.abc import Collection

import pandas as pd
from delta import DeltaTable
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from scoreaudit.warehouse.schema import RUN_ID, TEST, Table, TestId


def spark_schema(table: Table) -> StructType:
    return from_arrow_schema(table.arrow_schema)


def among(tests: Collection[TestId]) -> str:
    """A SQL condition for the rows of these tests. Subjects go in as hex, so that no text can be read as SQL."""
    terms = [
        f"(year = {test.year} AND grade = {test.grade} AND subject = CAST(X'{test.subject.encode().hex()}' AS STRING))"
        for test in tests
    ]
    return " OR ".join(terms) or "false"


class Warehouse:
    def __init__(self, spark: SparkSession, root: str) -> None:
        self.spark = spark
        self.root = root.rstrip("/")

    def path(self, table: Table) -> str:
        return f"{self.root}/{table.name}"

    def exists(self, table: Table) -> bool:
        return DeltaTable.isDeltaTable(self.spark, self.path(table))

    def read(self, table: Table, tests: Collection[TestId] | None = None) -> DataFrame:
        """The table's rows, or those of some tests. A table that was never written is empty."""
        if not self.exists(table):
            return self.empty(table)
        rows = self.spark.read.format("delta").load(self.path(table))
        return rows if tests is None else rows.where(among(tests))

    def empty(self, table: Table) -> DataFrame:
        fields = spark_schema(table).add(RUN_ID.name, "string")
        return self.spark.range(0).select([F.lit(None).cast(field.dataType).alias(field.name) for field in fields])

    def from_pandas(self, table: Table, rows: pd.DataFrame) -> DataFrame:
        """A few rows on the driver, ready to write."""
        return self.spark.createDataFrame(table.conform(rows).to_pylist(), spark_schema(table))

    def replace(self, table: Table, rows: DataFrame, run_id: str, tests: Collection[TestId] | None = None) -> None:
        """Make these rows the whole table, or all that it holds of some tests, in one commit."""
        stamped = rows.withColumn(RUN_ID.name, F.lit(run_id))
        described = [F.col(name).alias(name, metadata={"comment": text}) for name, _, text in (*table.columns, RUN_ID)]
        writer = stamped.select(described).write.format("delta").mode("overwrite")
        if table.partitioned:
            writer = writer.partitionBy(TEST)
        if tests is not None:
            writer = writer.option("replaceWhere", among(tests))
        writer.save(self.path(table))
