"""The properties that a command sets in its session, and puts back afterwards."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

# Damage must stop a command, whatever its session would put up with. These are also options of every reader.
STRICT_READING = {"ignoreCorruptFiles": "false", "ignoreMissingFiles": "false"}
VERIFY_PAGES = {"parquet.page.verify-checksum.enabled": "true"}

PREFERRED = {
    **{f"spark.sql.files.{name}": value for name, value in STRICT_READING.items()},
    **VERIFY_PAGES,
    "spark.sql.execution.arrow.pyspark.enabled": "true",
    "spark.databricks.delta.snapshotPartitions": "1",  # no table has more than some thousands of files
    **{f"parquet.enable.dictionary#{name}": "false" for name in ("student_id", "answers", "first_answers", "rows")},
    "parquet.column.statistics.enabled#rows": "false",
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
