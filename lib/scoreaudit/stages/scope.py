"""Which tests a run analyses, and how their work is dealt out to Spark's tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame, GroupedData

from scoreaudit.settings import Settings
from scoreaudit.sheets.bundles import bundle_count
from scoreaudit.stages.dealing import deal
from scoreaudit.warehouse.schema import TEST, Table, TestId
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.inputs import LOADED_TESTS

BUNDLE = [*TEST, "bundle"]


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
        return deal(rows, {(test, 0): size for test, size in self.sizes.items()})

    def by_test(self, rows: DataFrame) -> GroupedData:
        return self.deal_tests(rows).groupBy("slot", *TEST)

    def by_bundle(self, rows: DataFrame) -> GroupedData:
        """Rows that have no `bundle` go to every bundle of their test."""
        costs = {
            (test, bundle): size // bundle_count(size)
            for test, size in self.sizes.items()
            for bundle in range(bundle_count(size))
        }
        return deal(rows, costs, "bundle" if "bundle" in rows.columns else "part").groupBy("slot", *TEST, "part")


def sizes_on_file(warehouse: Warehouse) -> dict[TestId, int]:
    return {TestId(*(row[name] for name in TEST)): row["n_students"] for row in warehouse.records(LOADED_TESTS)}
