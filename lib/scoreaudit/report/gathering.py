"""The warehouse as the report's `Source`. A student's row reaches the driver only if a page is to show it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.detectors.ability import ABILITY
from scoreaudit.errors import InputError
from scoreaudit.report.evidence import RoomEvidence, gather_evidence
from scoreaudit.report.source import ROOM_KEY, RoomId, Tables, Wanted
from scoreaudit.settings import Settings
from scoreaudit.spark.frames import json_rows, side_by_side, spark_schema
from scoreaudit.stages.models import read_bundles, unpack_models
from scoreaudit.stages.scope import Scope, sizes_on_file
from scoreaudit.stages.workers import result_rows, unpack_sheet, which_test, worker_task
from scoreaudit.warehouse.packing import pack_model, unpack_model
from scoreaudit.warehouse.runs import finished_run
from scoreaudit.warehouse.schema import BYTES, ROOM, ROOM_COLUMNS, TEST, TEST_COLUMNS, TIME, Column, Table, TestId
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables import all_tables
from scoreaudit.warehouse.tables.analysis import ITEM_MODELS
from scoreaudit.warehouse.tables.inputs import REJECTED_ROWS, RESPONSES

NEVER_SHOWN = ("block_students", "block_answers", "composition", "inputs", "summary")
_ROOMS = "year int, grade int, subject string, school_id string, classroom_id string"
_EVIDENCE = Table(
    "evidence", "test and room", (*TEST_COLUMNS, *ROOM_COLUMNS, Column("evidence", BYTES, "A packed RoomEvidence."))
)


class WarehouseSource:
    def __init__(self, warehouse: Warehouse) -> None:
        self.warehouse = warehouse

    def read(self, names: Sequence[str], rooms: Collection[RoomId] | None = None) -> Tables:
        if rooms is None:
            return self._collect(names, lambda rows: rows)
        if not rooms:
            return self._collect(names, None)
        keys = F.broadcast(
            json_rows(self.warehouse.spark, [dict(zip(ROOM_KEY, room, strict=True)) for room in rooms], _ROOMS)
        )
        return self._collect(names, lambda rows: rows.join(keys, ROOM_KEY, "left_semi"))

    def flagged(self, names: Sequence[str]) -> Tables:
        return self._collect(names, lambda rows: rows.where("flagged" if "flagged" in rows.columns else "paper_flag"))

    def evidence(self, wanted: Wanted) -> dict[RoomId, RoomEvidence]:
        if not wanted:
            return {}
        packed: pd.DataFrame = self._packed_evidence(wanted).toPandas()
        return {RoomId(*room): unpack_model(arrays, RoomEvidence) for *room, arrays in packed.itertuples(index=False)}

    def sittings(self, student_ids: Collection[str]) -> pd.DataFrame:
        ids = self.warehouse.spark.createDataFrame([(student,) for student in student_ids], "student_id string")
        rows = self.warehouse.read(RESPONSES).join(F.broadcast(ids), "student_id", "left_semi")
        return rows.select("student_id", "year", "subject", "school_id", "district_id").toPandas()

    def rejected(self) -> pd.DataFrame:
        counts = F.sum(F.coalesce("n_rows", F.lit(1))).alias("n_rows")
        return self.warehouse.read(REJECTED_ROWS).groupBy("district_id", "reason").agg(counts).toPandas()

    def require_unchanged(self, run_id: str) -> None:
        if finished_run(self.warehouse)["run_id"] != run_id:
            raise InputError(f"{self.warehouse.root}: a run changed the tables while they were read. Try again.")

    def _collect(self, names: Sequence[str], narrow: Callable[[DataFrame], DataFrame] | None) -> Tables:
        """narrow: picks the rows to bring; None for no rows."""

        def collect(table: Table) -> pd.DataFrame:
            if narrow is None or not self.warehouse.exists(table):
                return table.arrow_schema.empty_table().to_pandas().assign(run_id="")
            rows = narrow(self.warehouse.read(table)).drop(*NEVER_SHOWN)
            times = [name for name, kind, _ in table.columns if kind == TIME]
            # As plain timestamps they would arrive in the session's time zone, unmarked.
            collected: pd.DataFrame = rows.withColumns({name: F.col(name).cast("long") for name in times}).toPandas()
            return collected.assign(**{name: pd.to_datetime(collected[name], unit="s", utc=True) for name in times})

        tables = all_tables()
        return dict(zip(names, side_by_side(partial(collect, tables[name]) for name in names), strict=True))

    def _packed_evidence(self, wanted: Wanted) -> DataFrame:
        by_test: dict[TestId, dict] = defaultdict(dict)
        for room, students in wanted.items():
            by_test[room.test][room.school_id, room.classroom_id] = students

        def gather(bundle: pd.DataFrame, models: pd.DataFrame) -> pd.DataFrame:
            with worker_task():
                if bundle.empty:
                    return result_rows(_EVIDENCE, which_test(models), [])
                test = which_test(bundle)
                found = gather_evidence(unpack_sheet(bundle), unpack_models(models), by_test[test])
                rows = [dict(zip(ROOM, room, strict=True), evidence=pack_model(sheets)) for room, sheets in found]
                return result_rows(_EVIDENCE, test, rows)

        scope = Scope(self.warehouse, Settings(), "", sizes_on_file(self.warehouse), sorted(by_test))
        models = scope.read(ITEM_MODELS).where(F.col("model") == ABILITY.name)
        fitted = scope.by_bundle(models.select(*TEST, "model", "reason", "parameters"))
        return scope.by_bundle(read_bundles(scope)).cogroup(fitted).applyInPandas(gather, spark_schema(_EVIDENCE))
