"""The properties that a command sets in its session, and puts back afterwards."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

# Damage must stop a command, whatever its session would put up with. These are also options of readers of input.
STRICT_READING = {"ignoreCorruptFiles": "false", "ignoreMissingFiles": "false"}
PREFERRED = {
    **{f"spark.sql.files.{name}": value for name, value in STRICT_READING.items()},
    "parquet.page.verify-checksum.enabled": "true",
    "spark.sql.execution.arrow.pyspark.enabled": "true",
    # Below this, Spark 4 measures a batch again for every row, in time that grows with the square of its null lists.
    "spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1),
    "spark.databricks.delta.snapshotPartitions": "1",  # no table has more than some thousands of files
    "spark.databricks.delta.allFilesInCrc.enabled": "false",  # a query for each commit, to list what nothing reads
    **{
        f"parquet.{aid}#{name}": "false"
        for aid in ("enable.dictionary", "column.statistics.enabled")
        for name in ("student_id", "answers", "first_answers", "line", "rows")  # their values are seldom repeated
    },
}


@contextmanager
def with_properties(spark: SparkSession, properties: Mapping[str, str] = PREFERRED) -> Iterator[None]:
    before = {}
    for name, value in properties.items():
        with suppress(PySparkException):  # a managed platform lets few properties be set
            if (old := spark.conf.get(name, None)) != value:
                spark.conf.set(name, value)
                before[name] = old
    try:
        yield
    finally:
        with suppress(Exception):  # Spark has died
            for name, old in before.items():
                spark.conf.unset(name) if old is None else spark.conf.set(name, old)
