"""Which tests a run analyses, and how their work is dealt out to Spark's tasks, so that all have about as much."""

import heapq
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from pyspark.sql import DataFrame, GroupedData, SparkSession
from pyspark.sql import functions as F

from scoreaudit.settings import Settings
from scoreaudit.sheets.bundles import bundle_count
from scoreaudit.sheets.history import linked_tests
from scoreaudit.warehouse.schema import TEST, TestId

USUAL_TASKS = 200  # where the platform sets the number of partitions by itself


@dataclass(frozen=True)
class Scope:
    """What every stage is given. A test in `tests` that is no longer on file is cleared from the tables."""

    settings: Settings
    on_file: Mapping[TestId, int]  # the number of students in each test
    tests: Sequence[TestId] | None = None  # None for all

    @cached_property
    def sizes(self) -> dict[TestId, int]:
        return {test: size for test, size in self.on_file.items() if self.tests is None or test in self.tests}

    @cached_property
    def with_linked_tests(self) -> "Scope":
        linked = {other for test in self.sizes for other in (test, *linked_tests(test, self.on_file))}
        return self if self.tests is None else replace(self, tests=sorted(linked))

    def by_test(self, cells: DataFrame) -> GroupedData:
        return deal(cells, {(test, 0): size for test, size in self.sizes.items()}).groupBy("slot", *TEST)

    def by_bundle(self, cells: DataFrame) -> GroupedData:
        """Cells that have no `bundle` go to every bundle of their test."""
        costs = {
            (test, bundle): size // bundle_count(size)
            for test, size in self.sizes.items()
            for bundle in range(bundle_count(size))
        }
        return deal(cells, costs, "bundle IS NULL OR bundle = part").groupBy("slot", *TEST, "part")


def deal(rows: DataFrame, costs: Mapping[tuple[TestId, int], int], belongs: str = "true") -> DataFrame:
    """A copy of each row for every `part` of its test to which it belongs, in the task that is to handle that part.

    The costliest goes first, to the least loaded task. Hashing, or adaptive execution, would bunch costly parts.
    """
    most = str(rows.sparkSession.conf.get("spark.sql.shuffle.partitions"))
    n_tasks = max(1, min(len(costs), int(most) if most.isdigit() else USUAL_TASKS))
    loads, dealt = [(0, slot) for slot in _slots(rows.sparkSession, n_tasks)], defaultdict(list)
    for test, part in sorted(sorted(costs), key=lambda group: -costs[group]):
        load, slot = loads[0]
        heapq.heapreplace(loads, (load + costs[test, part], slot))
        dealt["/".join(map(str, test))].append({"part": part, "slot": slot})
    # As a constant, the deal needs no broadcast.
    known = F.from_json(F.lit(json.dumps(dealt)), "map<string, array<struct<part int, slot int>>>")
    copies = rows.select("*", F.inline(F.try_element_at(known, F.concat_ws("/", *TEST))))
    return copies.where(belongs).repartition(n_tasks, "slot")


@cache
def _slots(spark: SparkSession, n_tasks: int) -> list[int]:
    """Numbers that Spark sends to different tasks."""
    tried = spark.range(20 * n_tasks, numPartitions=1).selectExpr("int(id) AS slot").repartition(n_tasks, "slot")
    return sorted({task: slot for slot, task in tried.select("slot", F.spark_partition_id()).collect()}.values())
