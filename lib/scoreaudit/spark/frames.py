"""Small helpers for Spark's DataFrames."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from scoreaudit.warehouse.schema import RUN_ID, Table, TestId

T = TypeVar("T")
JOBS_AT_ONCE = 4


@cache
def spark_schema(table: Table, stored: bool = False) -> StructType:
    """stored: with `run_id`."""
    schema = from_arrow_schema(table.arrow_schema)
    return schema.add(RUN_ID.name, "string") if stored else schema


def among(tests: Collection[TestId]) -> str:
    """A SQL condition for the rows of these tests. Subjects go in as hex, so that no text can be read as SQL."""
    terms = [
        f"(year = {test.year} AND grade = {test.grade} AND subject = CAST(X'{test.subject.encode().hex()}' AS STRING))"
        for test in tests
    ]
    while len(terms) > 1:  # a chain of hundreds would overflow the planner's stack
        terms = [f"({' OR '.join(terms[start : start + 2])})" for start in range(0, len(terms), 2)]
    return terms[0] if terms else "false"


def json_rows(spark: SparkSession, rows: Sequence[Mapping[str, Any]], columns: str) -> DataFrame:
    """Rows from the driver. As one JSON constant they need no Python worker. columns: such as `a int, b string`."""
    parsed = F.from_json(F.lit(json.dumps(rows)), f"array<struct<{columns}>>", {"mode": "FAILFAST"})
    return spark.range(1, numPartitions=1).select(F.inline(parsed))


def side_by_side(jobs: Iterable[Callable[[], T]]) -> list[T]:
    """Small Spark jobs spend much of their time waiting."""
    with ThreadPoolExecutor(JOBS_AT_ONCE) as pool:
        return list(pool.map(lambda job: job(), jobs))


def collect(*frames: DataFrame) -> list[pd.DataFrame]:
    return side_by_side(rows.toPandas for rows in frames)
