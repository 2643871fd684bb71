"""Results that pool every test. Each is worked out in one task, so that the driver holds no row per room."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scoreaudit.spark.frames import json_rows
from scoreaudit.stages.dealing import slots_of_tasks
from scoreaudit.stages.publishing import CELLS, as_cells, map_files, publish
from scoreaudit.stages.workers import worker_task
from scoreaudit.warehouse.packing import pack_rows, unpack_rows
from scoreaudit.warehouse.parquet import from_parquet, joined
from scoreaudit.warehouse.schema import Table
from scoreaudit.warehouse.store import Warehouse

_EXTRACTS = "slot int, need int, rows binary"


@dataclass(frozen=True)
class Need:
    table: Table
    columns: Sequence[str]
    where: pc.Expression | None = None  # on those columns


@dataclass(frozen=True)
class Pooled:
    needs: Sequence[Need]
    tables: Sequence[Table]  # each is replaced whole
    compute: Callable[..., Mapping[Table, pd.DataFrame]]  # is given a frame for each need


def write_pooled(warehouse: Warehouse, results: Sequence[Pooled], run_id: str) -> None:
    by_slot = dict(zip(slots_of_tasks(len(results)), results, strict=True))
    needs = [(slot, place, need) for slot, result in by_slot.items() for place, need in enumerate(result.needs)]

    def extract(files: Iterator[tuple[Table, bytes]]) -> Iterator[pa.RecordBatch]:
        for table, content in files:
            for slot, place, need in (each for each in needs if each[2].table == table):
                for rows in from_parquet(table, content, need.columns):
                    packed = pack_rows(rows if need.where is None else rows.filter(need.where))
                    numbers = {"slot": pa.array([slot], pa.int32()), "need": pa.array([place], pa.int32())}
                    yield pa.record_batch(numbers | {"rows": [packed]})

    def compute(extracts: pd.DataFrame) -> pd.DataFrame:
        with worker_task():
            result = by_slot[extracts.slot.iloc[0]]
            frames = [
                joined(need.table, list(map(unpack_rows, extracts.rows[extracts.need == place])), need.columns)
                for place, need in enumerate(result.needs)
            ]
            return as_cells(result.compute(*(rows.to_pandas() for rows in frames)), run_id)

    # A row for each task, so that it runs even if all its tables are empty.
    extracts = json_rows(warehouse.spark, [{"slot": slot, "need": -1} for slot in by_slot], _EXTRACTS)
    extracts = extracts.union(map_files(warehouse, {need.table for _, _, need in needs}, extract, _EXTRACTS))
    cells = extracts.repartition(len(results), "slot").groupBy("slot").applyInPandas(compute, CELLS)
    publish(warehouse, [table for result in results for table in result.tables], cells)
