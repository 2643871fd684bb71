"""Simulate a state of any size on Spark, and write it as files."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Literal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from pyarrow.fs import FileType
from pyspark import StorageLevel
from pyspark.sql import SparkSession

from scoreaudit.errors import InputError
from scoreaudit.spark.named_files import file_system, write_file
from scoreaudit.spark.paths import anchored, usable
from scoreaudit.stages.cells import unpacked
from scoreaudit.studies.simulate.booklets import item_rows, key_strings
from scoreaudit.studies.simulate.frames import Tables, simulate_block
from scoreaudit.studies.simulate.online import frames as online
from scoreaudit.studies.simulate.online.state import OnlineState
from scoreaudit.studies.simulate.state import State
from scoreaudit.warehouse.packing import pack_rows, unpack_rows
from scoreaudit.warehouse.schema import Column, Table

Format = Literal["csv", "parquet", "delta"]
MARKER = "simulated_state.json"
SIDE_TABLES = (
    *("truth_rooms", "truth_students", "truth_copiers", "truth_sessions", "truth_proctors"),
    *("policies", "retests", "history"),
)
OUTPUTS = ("responses", *(f"{name}.csv" for name in ("responses", "keys", "items", "truth_items", *SIDE_TABLES)))


def _claim(spark: SparkSession, state: State | OnlineState, out: str) -> None:
    """Clear away an earlier simulation, but never files that may be real."""
    with usable(out):
        system, folder = file_system(spark, out)
        *found, marker = system.get_file_info([f"{folder}/{name}" for name in (*OUTPUTS, MARKER)])
    taken = [entry for entry in found if entry.type != FileType.NotFound]
    if taken and not marker.is_file:
        raise InputError(f"{out}: it holds {taken[0].base_name}, which was not simulated. Give --out a new folder.")
    write_file(spark, f"{out}/{MARKER}", [state.model_dump_json(indent=2).encode()])
    for entry in taken:
        system.delete_file(entry.path) if entry.is_file else system.delete_dir(entry.path)


def _as_csv(rows: pa.Table) -> bytes:
    """Without a header. Only a `response` can hold a comma."""
    sink, quoting = pa.BufferOutputStream(), "needed" if "response" in rows.column_names else "none"
    csv.write_csv(rows, sink, csv.WriteOptions(include_header=False, quoting_style=quoting))
    return sink.getvalue().to_pybytes()


def _as_arrow(rows: pd.DataFrame, for_csv: bool) -> pa.Table:
    columns = {}
    for name, values in rows.items():
        text_or_list = pa.list_(pa.float32()) if name == "seconds" else pa.string()
        column = pa.array(values, text_or_list if values.dtype.kind == "O" else None)
        columns[name] = column.cast(pa.string()) if name == "answered_at" else column  # local time, in no zone
    if for_csv and (seconds := columns.get("seconds")) is not None and pa.types.is_list(seconds.type):
        cells = seconds.values.cast(pa.string()).fill_null("NA")
        columns["seconds"] = pc.binary_join(pa.ListArray.from_arrays(seconds.offsets, cells), " ")
    return pa.table(columns)


def _block(state: State | OnlineState, block: int) -> Tables:
    return online.simulate_block(state, block) if isinstance(state, OnlineState) else simulate_block(state, block)


def _keys(state: State | OnlineState) -> Tables:
    if isinstance(state, OnlineState):
        return online.bank_tables(state)
    items = item_rows(state)
    return {"keys": key_strings(items) if state.forms == 1 and not state.compromised_items else items, "items": items}


def _simulate(state: State | OnlineState, for_csv: bool, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for block in batch["id"].to_pylist():
            for name, rows in _block(state, block).items():
                packed = pack_rows(_as_arrow(rows, for_csv))
                yield pa.RecordBatch.from_pydict({"block": [block], "frame": [name], "rows": [packed]})


def write_state(
    spark: SparkSession,
    state: State | OnlineState,
    out: str,
    file_format: Format = "csv",
    single_file: bool = False,
    partitions: int | None = None,
) -> str:
    """Write the responses, keys and truth tables under `out`. Returns the path of the responses."""
    responses = f"{out.rstrip('/')}/responses{'.csv' if single_file else ''}"
    out, for_csv = anchored(out.rstrip("/")), file_format == "csv"
    _claim(spark, state, out)
    for name, rows in _keys(state).items():
        write_file(spark, f"{out}/{name}.csv", [rows.to_csv(index=False).encode()])

    # Each block is simulated once and kept as bytes, from which each table is then written.
    blocks = spark.range(state.n_blocks, numPartitions=partitions or -(-state.n_blocks // 4))
    packed = blocks.mapInArrow(partial(_simulate, state, for_csv), "block long, frame string, rows binary")
    packed.persist(StorageLevel.DISK_ONLY)
    sample = _block(state.model_copy(update={"schools": 1, "years": 1}), 0)

    def write_one_csv(name: str) -> None:
        own = packed.where(packed.frame == name).select("rows").toLocalIterator()
        header = ",".join(sample[name].columns).encode() + b"\n"
        write_file(spark, f"{out}/{name}.csv", chain([header], (_as_csv(unpack_rows(row.rows)) for row in own)))

    try:
        packed.count()  # on all cores, since a single file is then fetched a partition at a time
        if single_file:
            write_one_csv("responses")
        else:
            schema = _as_arrow(sample["responses"], for_csv).schema
            table = Table("responses", "", tuple(Column(field.name, field.type, "") for field in schema))
            writer = unpacked(packed, table).write.format(file_format)
            writer.options(**({"header": "true"} if for_csv else {})).save(f"{out}/responses")
        for name in (name for name in SIDE_TABLES if name in sample):
            write_one_csv(name)
    finally:
        packed.unpersist()
    return responses
