"""Bring the report its rows. A student's row reaches the driver only if a page is to show it."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.pipeline.steps import finished_steps
from scoreaudit.report.evidence import MODELS, RoomEvidence, gather_evidence
from scoreaudit.report.source import RoomId, SessionId, Tables, Wanted
from scoreaudit.spark.frames import json_rows, side_by_side
from scoreaudit.stages.cells import Cell, Group, for_each
from scoreaudit.stages.models import models_of, with_models
from scoreaudit.stages.sheets import SCORES, sheet_of
from scoreaudit.warehouse.runs import require_unchanged
from scoreaudit.warehouse.schema import TIME, Table, TestId
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables import all_tables
from scoreaudit.warehouse.tables.analysis import ITEM_MODELS, SHEETS
from scoreaudit.warehouse.tables.inputs import REJECTED_ROWS, RESPONSES

NEVER_SHOWN = ("block_students", "block_answers", "composition", "inputs", "summary", "students")
_SCHOOLS = "year int, grade int, subject string, school_id string"


class WarehouseSource:
    def __init__(self, warehouse: Warehouse) -> None:
        self.warehouse = warehouse

    def read(self, names: Sequence[str], rooms: Sequence[RoomId | SessionId] | None = None) -> Tables:
        """Tables by name, whole or for some rooms or some sessions. One that was never written is empty."""
        if not rooms:
            return self._collect(names, (lambda rows: rows) if rooms is None else None)
        key = list(rooms[0]._fields)
        keys = json_rows(self.warehouse.spark, [room._asdict() for room in rooms], f"{_SCHOOLS}, {key[-1]} string")
        return self._collect(names, lambda rows: rows.join(F.broadcast(keys), key, "left_semi"))

    def flagged(self, names: Sequence[str]) -> Tables:
        return self._collect(names, lambda rows: rows.where("flagged" if "flagged" in rows.columns else "paper_flag"))

    def evidence(self, wanted: Wanted) -> dict[RoomId, RoomEvidence]:
        if not wanted:
            return {}
        by_test: dict[TestId, dict] = defaultdict(dict)
        for room, students in wanted.items():
            by_test[room.test][room.school_id, room.classroom_id] = students

        def gather(group: Group) -> Iterator[Cell]:
            if SCORES in group.frames:
                found = gather_evidence(sheet_of(group), models_of(group), by_test[group.test])
                yield Cell(None, None, "", pickle.dumps({RoomId(*group.test, *room): own for room, own in found}))

        steps = finished_steps(self.warehouse, by_test.__contains__)
        given = with_models(steps.read(SHEETS), steps.read(ITEM_MODELS).where(F.col("model").isin(*MODELS)))
        bundles: pd.DataFrame = for_each(steps.scope.by_bundle(given), gather).toPandas()
        return {room: own for packed in bundles["rows"] for room, own in pickle.loads(packed).items()}

    def sittings(self, student_ids: Collection[str]) -> pd.DataFrame:
        """Where these students sat each of their tests."""
        ids = self.warehouse.spark.createDataFrame([(student,) for student in student_ids], "student_id string")
        rows = self.warehouse.read(RESPONSES).join(F.broadcast(ids), "student_id", "left_semi")
        return rows.select("student_id", "year", "subject", "school_id", "district_id").toPandas()

    def rejected(self) -> pd.DataFrame:
        counts = F.sum(F.coalesce("n_rows", F.lit(1))).alias("n_rows")
        return self.warehouse.read(REJECTED_ROWS).groupBy("district_id", "reason").agg(counts).toPandas()

    def require_unchanged(self, run_id: str) -> None:
        require_unchanged(self.warehouse, run_id)

    def _collect(self, names: Sequence[str], narrow: Callable[[DataFrame], DataFrame] | None) -> Tables:
        """narrow: picks the rows to bring; None for no rows."""

        def collect(table: Table) -> pd.DataFrame:
            if narrow is None or not self.warehouse.exists(table):
                return table.arrow_schema.empty_table().to_pandas().assign(run_id="")
            rows = narrow(self.warehouse.read(table)).drop(*NEVER_SHOWN)
            times = [name for name, kind, _ in table.columns if kind == TIME]
            # As plain timestamps they would arrive in the session's time zone, unmarked.
            seconds = [F.col(name).cast("long") if name in times else F.col(name) for name in rows.columns]
            collected: pd.DataFrame = rows.select(seconds).toPandas()
            return collected.assign(**{name: pd.to_datetime(collected[name], unit="s", utc=True) for name in times})

        tables = all_tables()
        return dict(zip(names, side_by_side(partial(collect, tables[name]) for name in names), strict=True))
