"""Which tests a run analyses, and how their work is dealt out to Spark's tasks."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from pyspark.sql import DataFrame, GroupedData, SparkSession
from pyspark.sql import functions as F

from scoreaudit.settings import Settings
from scoreaudit.sheets.bundles import bundle_count
from scoreaudit.warehouse.schema import TEST, Table, TestId
from scoreaudit.warehouse.store import Warehouse, json_rows

BUNDLE = [*TEST, "bundle"]
_TYPES = {"subject": "string", "other_subject": "string"}


@dataclass(frozen=True)
class Scope:
    """What every stage is given. A test in `tests` that is no longer on file is cleared from the tables."""

    warehouse: Warehouse
    settings: Settings
    run_id: str
    on_file: Mapping[TestId, int]  # the number of students in each test
    tests: Sequence[TestId] | None = None  # None for all

    @property
    def sizes(self) -> dict[TestId, int]:
        return {test: size for test, size in self.on_file.items() if self.tests is None or test in self.tests}

    def read(self, table: Table) -> DataFrame:
        return self.warehouse.read(table, self.tests).drop("run_id")

    def write(self, table: Table, rows: DataFrame) -> None:
        self.warehouse.replace(table, rows, self.run_id, self.tests)

    def deal_tests(self, rows: DataFrame) -> DataFrame:
        """Whole tests to each task. Adds `slot`, the task."""
        return _deal(rows, TEST, {tuple(test): size for test, size in self.sizes.items()})

    def by_test(self, rows: DataFrame) -> GroupedData:
        return self.deal_tests(rows).groupBy("slot", *TEST)

    def by_bundle(self, rows: DataFrame) -> GroupedData:
        """Rows that have no `bundle` go to every bundle of their test."""
        keys = BUNDLE if "bundle" in rows.columns else TEST
        costs = {
            (*test, bundle): size // bundle_count(size)
            for test, size in self.sizes.items()
            for bundle in range(bundle_count(size))
        }
        return _deal(rows, BUNDLE, costs, keys).groupBy("slot", *BUNDLE)


def small_frame(spark: SparkSession, rows: Sequence[tuple], names: Sequence[str]) -> DataFrame:
    """Test keys and whole numbers from the driver, to join to."""
    schema = ", ".join(f"{name} {_TYPES.get(name, 'int')}" for name in names)
    return F.broadcast(json_rows(spark, [dict(zip(names, row, strict=True)) for row in rows], schema))


def _deal(rows: DataFrame, names: list[str], costs: Mapping[tuple, int], on: list[str] | None = None) -> DataFrame:
    """Largest group first, each to the least loaded task. Hashing, or adaptive execution, would bunch costly groups."""
    n_tasks = max(1, min(len(costs), int(rows.sparkSession.conf.get("spark.sql.shuffle.partitions") or 1)))
    loads = sorted((0, slot) for slot in _slot_per_partition(n_tasks))
    dealt = []
    for group in sorted(sorted(costs), key=lambda group: -costs[group]):
        load, slot = loads[0]
        heapq.heapreplace(loads, (load + costs[group], slot))
        dealt.append((*group, slot))
    slots = small_frame(rows.sparkSession, dealt, [*names, "slot"])
    return rows.join(slots, on or names, "inner").repartition(n_tasks, "slot")


def _slot_per_partition(n_partitions: int) -> Iterator[int]:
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
