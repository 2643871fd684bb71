"""Small helpers for Spark's DataFrames."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import reduce
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

JOBS_AT_ONCE = 4
_SQL_TYPES = {"int8": "tinyint", "int16": "smallint", "int32": "int", "int64": "bigint", "bool": "boolean"}


def sql_columns(fields: Iterable[pa.Field]) -> str:
    return ", ".join(f"`{field.name}` {sql_type(field.type)}" for field in fields)


def sql_type(kind: pa.DataType) -> str:
    if pa.types.is_map(kind):
        return f"map<{sql_type(kind.key_type)}, {sql_type(kind.item_type)}>"
    if pa.types.is_list(kind):
        return f"array<{sql_type(kind.value_type)}>"
    name = str(kind).partition("[")[0]
    return f"struct<{sql_columns(kind)}>" if pa.types.is_struct(kind) else _SQL_TYPES.get(name, name)


def json_rows(spark: SparkSession, rows: Sequence[Mapping[str, Any]], columns: str) -> DataFrame:
    """Rows from the driver. As one JSON constant they need no Python worker. columns: such as `a int, b string`."""
    parsed = F.from_json(F.lit(json.dumps(rows)), f"array<struct<{columns}>>", {"mode": "FAILFAST"})
    return spark.range(1, numPartitions=1).select(F.inline(parsed))


def stacked(frames: Iterable[DataFrame]) -> DataFrame:
    return reduce(lambda first, second: first.unionByName(second), frames)


def side_by_side(jobs: Iterable[Callable[[], Any]]) -> list[Any]:
    """Small Spark jobs spend much of their time waiting."""
    with ThreadPoolExecutor(JOBS_AT_ONCE) as pool:
        return list(pool.map(lambda job: job(), jobs))


@contextmanager
def head_start() -> Iterator[Callable[..., Any]]:
    """Takes jobs that only save time later, for a core that would be idle. Whatever needs them meets their faults."""
    pool = ThreadPoolExecutor(1)
    try:
        yield pool.submit
    finally:
        pool.shutdown(cancel_futures=True)


def collect(*frames: DataFrame) -> list[pd.DataFrame]:
    return side_by_side(rows.toPandas for rows in frames)
