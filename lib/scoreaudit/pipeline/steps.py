"""What each stage of the analysis reads and writes."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.detectors.pooled.registry import NEEDED_COLUMNS, POOLED_TABLES
from scoreaudit.detectors.retakes import RETAKEN
from scoreaudit.detectors.steps import RESULT_TABLES
from scoreaudit.errors import InputError
from scoreaudit.ingest import reasons
from scoreaudit.spark.frames import side_by_side
from scoreaudit.stages.cells import unpacked
from scoreaudit.stages.findings import findings
from scoreaudit.stages.histories import student_scores
from scoreaudit.stages.models import item_models
from scoreaudit.stages.ranks import ranked
from scoreaudit.stages.retakes import retakes
from scoreaudit.stages.scope import Scope
from scoreaudit.stages.scores import bundle_scores
from scoreaudit.stages.sheets import sheets
from scoreaudit.stages.summaries import summaries
from scoreaudit.stages.unread_rooms import IS_UNREAD, unread_rooms
from scoreaudit.warehouse.migration import is_outdated
from scoreaudit.warehouse.runs import finished_run, settings_of
from scoreaudit.warehouse.schema import TEST, Table, TestId, among
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables import all_tables
from scoreaudit.warehouse.tables.analysis import BUNDLE_SCORES, ITEM_MODELS, SHEETS, STUDENT_SCORES
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_FINDINGS, CLASSROOM_MEASURES, CLASSROOMS, ROOM_STATISTICS
from scoreaudit.warehouse.tables.clock import CLOCK_FACTS
from scoreaudit.warehouse.tables.copying import COPYING_PAIRS
from scoreaudit.warehouse.tables.inputs import ITEMS, LOADED_TESTS, REJECTED_ROWS, RESPONSES
from scoreaudit.warehouse.tables.references import LOADED_REFERENCES
from scoreaudit.warehouse.tables.runs import FINDING_CHANGES
from scoreaudit.warehouse.unsaved import Unsaved

PACKED_BYTES_IN_A_FILE = 2**24


@dataclass(frozen=True)
class Steps:
    """Each method that is named for a stage replaces the rows of the scope's tests."""

    warehouse: Warehouse
    scope: Scope
    run_id: str
    LAST_WRITTEN = (ROOM_STATISTICS, CLASSROOM_MEASURES, *RESULT_TABLES.values(), *POOLED_TABLES.values())

    def read(self, table: Table) -> DataFrame:
        return self.warehouse.read(table, self.scope.tests).drop("run_id")

    def sheets(self) -> None:
        linked = self.scope.with_linked_tests.tests
        responses, items = (self.warehouse.read(table, linked) for table in (RESPONSES, ITEMS))
        references = self.read(LOADED_REFERENCES) if self.scope.settings.references else None
        self._replace(SHEETS, sheets(responses, items, self.scope, references))

    def histories(self) -> None:
        self._replace(STUDENT_SCORES, student_scores(self.read(SHEETS)))

    def models(self) -> None:
        self._replace(ITEM_MODELS, item_models(self.read(SHEETS), self.scope))

    def scores(self) -> None:
        self._replace(BUNDLE_SCORES, bundle_scores(self.read(SHEETS), self.read(ITEM_MODELS), self.scope))

    def findings(self) -> None:
        def rank() -> None:
            self._replace(ROOM_STATISTICS, unpacked(self.read(BUNDLE_SCORES), ROOM_STATISTICS))
            self._replace(CLASSROOM_MEASURES, ranked(self.read(ROOM_STATISTICS)))

        def judge() -> None:
            with self._results(findings(self.read(BUNDLE_SCORES), self.scope), RESULT_TABLES.values()) as results:
                side_by_side(partial(self._replace, table, rows) for table, rows in results.items())

        side_by_side([judge, rank])

    def unread_rooms(self) -> None:
        rejected, rooms = self.warehouse.read(REJECTED_ROWS), self.warehouse.read(CLASSROOMS)
        if (unread := unread_rooms(rejected, rooms, reasons.USED_ELSEWHERE)).isEmpty():
            return self.warehouse.clear(CLASSROOM_FINDINGS, IS_UNREAD)
        self.warehouse.replace(CLASSROOM_FINDINGS, unread, self.run_id, IS_UNREAD)

    def retakes(self) -> None:
        """Of all tests, since an attempt that is set aside does not make its test stale."""
        others, where = self.warehouse.read(REJECTED_ROWS).where(f"reason = '{reasons.RETEST}'"), f"kind = '{RETAKEN}'"
        if "clock" not in self.scope.settings.detectors or others.isEmpty():
            return self.warehouse.clear(CLOCK_FACTS, where)
        responses, items = map(self.warehouse.read, (RESPONSES, ITEMS))
        self.warehouse.replace(CLOCK_FACTS, retakes(others, responses, items, self.scope), self.run_id, where)

    def summaries(self, run_number: int = 1) -> None:
        """Of all tests."""
        needed = {table: self.warehouse.read(table) for table in NEEDED_COLUMNS}
        needed[COPYING_PAIRS] = needed[COPYING_PAIRS].where("flagged AND copier_id < source_id")
        needed[CLASSROOMS] = needed[CLASSROOMS].where(F.lit("gains" in self.scope.settings.detectors))
        needed[ITEMS] = needed[ITEMS].where("topic IS NOT NULL")

        def write(table: Table, rows: DataFrame | None) -> None:
            if rows is not None and table == FINDING_CHANGES:
                rows = rows.withColumn("run_number", F.lit(run_number))
            self.warehouse.clear(table) if rows is None else self.warehouse.replace(table, rows, self.run_id)

        with self._results(summaries(needed, self.scope), POOLED_TABLES.values()) as results:
            side_by_side(partial(write, table, rows) for table, rows in results.items())

    def _replace(self, table: Table, rows: DataFrame | None) -> None:
        where = None if self.scope.tests is None else among(self.scope.tests)
        self.warehouse.clear(table, where) if rows is None else self.warehouse.replace(table, rows, self.run_id, where)

    @contextmanager
    def _results(self, cells: DataFrame, tables: Collection[Table]) -> Iterator[Mapping[Table, DataFrame | None]]:
        """The rows of each table in these cells, the largest first; None where it has none."""
        cells.persist()
        try:
            sizes = {row[0]: row[1] for row in cells.groupBy("frame").agg(F.sum(F.length("rows"))).collect()}
            yield {
                table: unpacked(cells.coalesce(1 + sizes[table.name] // PACKED_BYTES_IN_A_FILE), table)
                if table.name in sizes
                else None
                for table in sorted(tables, key=lambda table: -sizes.get(table.name, 0))
            }
        finally:
            self.warehouse.release(cells)


def sizes_on_file(warehouse: Warehouse) -> dict[TestId, int]:
    return {TestId(*(row[name] for name in TEST)): row["n_students"] for row in warehouse.records(LOADED_TESTS)}


def finished_steps(warehouse: Warehouse, is_wanted: Callable[[TestId], bool]) -> Steps:
    """For reading what the last run left. A seal has no caches, and an older format has others: they are redone."""
    run, sizes = finished_run(warehouse), sizes_on_file(warehouse)
    if not (tests := list(filter(is_wanted, sizes))):
        raise InputError(f"{warehouse.root}: no test has that year, grade and subject. See the table loaded_tests.")
    scope = Scope(settings_of(run), sizes, tests)
    if warehouse.exists(SHEETS) and not is_outdated(run):
        return Steps(warehouse, scope, run["run_id"])
    redone = {SHEETS, BUNDLE_SCORES, *([ITEM_MODELS] if is_outdated(run) else [])}
    steps = Steps(Unsaved(warehouse, set(all_tables().values()) - redone), scope, run["run_id"])
    steps.sheets()
    if ITEM_MODELS in redone:
        steps.models()
    steps.scores()
    return steps
