"""Deal groups of rows out to Spark's tasks, so that all have about the same work."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from itertools import count

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from scoreaudit.warehouse.frames import json_rows

_TYPES = {"subject": "string", "other_subject": "string"}


def small_frame(spark: SparkSession, rows: Sequence[tuple], names: Sequence[str]) -> DataFrame:
    """Test keys and whole numbers from the driver, to join to."""
    schema = ", ".join(f"{name} {_TYPES.get(name, 'int')}" for name in names)
    return F.broadcast(json_rows(spark, [dict(zip(names, row, strict=True)) for row in rows], schema))


def deal(rows: DataFrame, names: list[str], costs: Mapping[tuple, int], on: list[str] | None = None) -> DataFrame:
    """Largest group first, each to the least loaded task. Hashing, or adaptive execution, would bunch costly groups."""
    n_tasks = max(1, min(len(costs), int(rows.sparkSession.conf.get("spark.sql.shuffle.partitions") or 1)))
    loads = sorted((0, slot) for slot in slots_of_tasks(n_tasks))
    dealt = []
    for group in sorted(sorted(costs), key=lambda group: -costs[group]):
        load, slot = loads[0]
        heapq.heapreplace(loads, (load + costs[group], slot))
        dealt.append((*group, slot))
    slots = small_frame(rows.sparkSession, dealt, [*names, "slot"])
    return rows.join(slots, on or names, "inner").repartition(n_tasks, "slot")


def slots_of_tasks(n_partitions: int) -> Iterator[int]:
    """Numbers that Spark hashes to different partitions."""
    filled: set[int] = set()
    for slot in count():
        if (partition := spark_hash(slot) % n_partitions) not in filled:
            filled.add(partition)
            yield slot
        if len(filled) == n_partitions:
            return


def spark_hash(value: int) -> int:
    """Spark's `hash` of an int: 32-bit MurmurHash3 with seed 42. Asking Spark would cost a job per stage."""

    def rotate(bits: int, by: int) -> int:
        return ((bits << by) | (bits % 2**32 >> (32 - by))) % 2**32

    mixed = (rotate(42 ^ (rotate(value * 0xCC9E2D51, 15) * 0x1B873593), 13) * 5 + 0xE6546B64) % 2**32 ^ 4
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        mixed = (mixed ^ mixed >> shift) * factor % 2**32
    return mixed - 2**32 * (mixed >= 2**31)
