"""Simulate a state of any size on Spark, and write it as files."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from scoreaudit.errors import InputError
from scoreaudit.studies.simulate.booklets import item_rows, key_strings
from scoreaudit.studies.simulate.frames import simulate_block
from scoreaudit.studies.simulate.state import State
from scoreaudit.warehouse.folder import Folder, usable
from scoreaudit.warehouse.packing import pack_rows, unpack_rows

Format = Literal["csv", "parquet", "delta"]
MARKER = "simulated_state.json"
SIDE_TABLES = ("truth_rooms", "truth_students", "truth_copiers", "policies", "retests")
OUTPUTS = ("responses", "_parts", *(f"{name}.csv" for name in ("responses", "keys", "items", *SIDE_TABLES)))


class _Output(Folder):
    def claim(self, state: State, name: str) -> None:
        """Clear away an earlier simulation, but never files that may be real."""
        if self.is_file():
            raise InputError(f"{name}: this is a file. Give --out a folder.")
        taken = [output for output in OUTPUTS if self.exists(output)]
        if taken and not self.exists(MARKER):
            raise InputError(f"{name}: it holds {taken[0]}, which was not simulated. Give --out a new folder.")
        with usable(name):
            self.write(MARKER, state.model_dump_json(indent=2).encode())
        for output in taken:
            self.delete(output)

    def write_one_csv(self, name: str, rows: DataFrame) -> None:
        """rows: in one partition."""
        rows.write.csv(f"{self.uri}/_parts", header=True)
        [part] = (path for path in self.files("_parts") if path.startswith("_parts/part-"))
        self._system.rename(self._at(part), self._at(name))
        self.delete("_parts")


def _as_arrow(rows: pd.DataFrame, for_csv: bool) -> pa.Table:
    columns = {}
    for name, values in rows.items():
        kind = pa.list_(pa.float32()) if name == "seconds" else pa.string() if values.dtype == object else None
        columns[name] = pa.array(values, kind)
    if for_csv and (seconds := columns.get("seconds")) is not None:
        cells = seconds.values.cast(pa.string()).fill_null("NA")
        columns["seconds"] = pc.binary_join(pa.ListArray.from_arrays(seconds.offsets, cells), " ")
    return pa.table(columns)


def _simulate(state: State, for_csv: bool, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for block in batch["id"].to_pylist():
            for name, rows in simulate_block(state, block).items():
                packed = pack_rows(_as_arrow(rows, for_csv))
                yield pa.RecordBatch.from_pydict({"block": [block], "name": [name], "rows": [packed]})


def _unpack(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for packed in batch["rows"]:
            yield from unpack_rows(packed.as_py()).to_batches(50_000)


def write_state(
    spark: SparkSession,
    state: State,
    out: str,
    file_format: Format = "csv",
    single_file: bool = False,
    partitions: int | None = None,
) -> str:
    """Write the responses, keys and truth tables under `out`. Returns the path of the responses."""
    folder, for_csv, items = _Output(spark, out), file_format == "csv", item_rows(state)
    folder.claim(state, out)
    strings_say_enough = state.forms == 1 and not state.compromised_items
    folder.write("keys.csv", (key_strings(items) if strings_say_enough else items).to_csv(index=False).encode())
    folder.write("items.csv", items.to_csv(index=False).encode())

    # Each block is simulated once and kept as bytes, from which each table is then written.
    blocks = spark.range(state.n_blocks, numPartitions=partitions or -(-state.n_blocks // 4))
    packed = blocks.mapInArrow(partial(_simulate, state, for_csv), "block long, name string, rows binary")
    packed.persist(StorageLevel.DISK_ONLY)
    sample = simulate_block(state.model_copy(update={"schools": 1, "years": 1}), 0)

    def table(name: str, in_one_file: bool) -> DataFrame:
        own = packed.where(packed["name"] == name)
        own = own.repartition(1).sortWithinPartitions("block") if in_one_file else own
        return own.mapInArrow(_unpack, from_arrow_schema(_as_arrow(sample[name], for_csv).schema))

    try:
        if single_file:
            folder.write_one_csv("responses.csv", table("responses", True))
        else:
            writer = table("responses", False).write.format(file_format)
            writer.options(**({"header": "true"} if for_csv else {})).save(f"{folder.uri}/responses")
        for name in SIDE_TABLES:
            if name in sample:
                folder.write_one_csv(f"{name}.csv", table(name, True))
    finally:
        packed.unpersist()
    return f"{out.rstrip('/')}/responses{'.csv' if single_file else ''}"
