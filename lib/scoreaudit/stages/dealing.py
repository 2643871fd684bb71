"""Deal groups of rows out to Spark's tasks, so that all have about the same work."""

import heapq
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.warehouse.schema import TEST, TestId


def for_each_test(
    rows: DataFrame, values: Iterable[tuple[TestId, dict]], columns: str, on: Sequence[str] = TEST
) -> DataFrame:
    """Join each row to its test's values, which have these columns. As a constant they need no broadcast."""
    by_test = defaultdict(list)
    for test, value in values:
        by_test["/".join(map(str, test))].append(value)
    known = F.from_json(F.lit(json.dumps(by_test)), f"map<string, array<struct<{columns}>>>", {"mode": "FAILFAST"})
    return rows.select("*", F.inline(F.try_element_at(known, F.concat_ws("/", *on))))


def deal(rows: DataFrame, costs: Mapping[tuple[TestId, int], int], own_part: str = "part") -> DataFrame:
    """A copy of each row for every part of its test, with `part` and `slot`, in the task that is to handle that part.

    own_part: the column, if any, that says to which one part a row belongs.
    The costliest goes first, to the least loaded task. Hashing, or adaptive execution, would bunch costly parts.
    """
    n_tasks = max(1, min(len(costs), int(rows.sparkSession.conf.get("spark.sql.shuffle.partitions") or 1)))
    loads = sorted((0, slot) for slot in slots_of_tasks(n_tasks))
    dealt = []
    for test, part in sorted(sorted(costs), key=lambda group: -costs[group]):
        load, slot = loads[0]
        heapq.heapreplace(loads, (load + costs[test, part], slot))
        dealt.append((test, {"part": part, "slot": slot}))
    copies = for_each_test(rows, dealt, "part int, slot int")
    return copies.where(f"part = {own_part}").repartition(n_tasks, "slot")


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
