"""Small helpers for Spark's DataFrames."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from typing import Any, TypeVar

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession, types
from pyspark.sql import functions as F

T = TypeVar("T")
JOBS_AT_ONCE = 4
_SIMPLE_TYPES = {
    pa.int8(): types.ByteType(),
    pa.int16(): types.ShortType(),
    pa.int32(): types.IntegerType(),
    pa.int64(): types.LongType(),
    pa.float32(): types.FloatType(),
    pa.float64(): types.DoubleType(),
    pa.string(): types.StringType(),
    pa.bool_(): types.BooleanType(),
    pa.binary(): types.BinaryType(),
    pa.timestamp("us", tz="UTC"): types.TimestampType(),
}


def spark_schema(fields: Iterable[pa.Field]) -> types.StructType:
    """With the fields' comments."""

    def comment(field: pa.Field) -> dict[str, str]:
        return {name.decode(): text.decode() for name, text in (field.metadata or {}).items()}

    return types.StructType([types.StructField(f.name, _spark_type(f.type), metadata=comment(f)) for f in fields])


def _spark_type(kind: pa.DataType) -> types.DataType:
    if pa.types.is_map(kind):
        return types.MapType(_spark_type(kind.key_type), _spark_type(kind.item_type))
    if pa.types.is_list(kind):
        return types.ArrayType(_spark_type(kind.value_type))
    return spark_schema(kind) if pa.types.is_struct(kind) else _SIMPLE_TYPES[kind]


def json_rows(spark: SparkSession, rows: Sequence[Mapping[str, Any]], columns: str) -> DataFrame:
    """Rows from the driver. As one JSON constant they need no Python worker. columns: such as `a int, b string`."""
    parsed = F.from_json(F.lit(json.dumps(rows)), f"array<struct<{columns}>>", {"mode": "FAILFAST"})
    return spark.range(1, numPartitions=1).select(F.inline(parsed))


def stacked(frames: Iterable[DataFrame]) -> DataFrame:
    return reduce(lambda first, second: first.unionByName(second), frames)


def side_by_side(jobs: Iterable[Callable[[], T]]) -> list[T]:
    """Small Spark jobs spend much of their time waiting."""
    with ThreadPoolExecutor(JOBS_AT_ONCE) as pool:
        return list(pool.map(lambda job: job(), jobs))


def collect(*frames: DataFrame) -> list[pd.DataFrame]:
    return side_by_side(rows.toPandas for rows in frames)
