"""Columns that hold a list of records for each student, as `met` and `sessions` do."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scoreaudit.stats.arrays import Ints

MOST_BYTES_KEPT = 2**26
_REPEATED = ("item_id", "session_id", "proctor_id")


class Lists:
    """The records, laid end to end."""

    def __init__(self, lists: pd.Series | pa.ChunkedArray) -> None:
        self.column = pa.chunked_array(pa.array(lists)) if isinstance(lists, pd.Series) else lists
        self.lengths = pc.list_value_length(self.column).fill_null(0).to_numpy()
        self.values = pc.list_flatten(self.column)

    @cached_property
    def student(self) -> Ints:
        return np.repeat(np.arange(len(self.lengths), dtype=np.int32), self.lengths)

    @cached_property
    def place(self) -> Ints:
        starts = (self.lengths.cumsum() - self.lengths).astype(np.int32)
        return (np.arange(len(self.values), dtype=np.int32) - np.repeat(starts, self.lengths)).astype(np.int16)

    def __getitem__(self, name: str) -> pa.ChunkedArray:
        return pc.struct_field(self.values, name)

    def has(self, name: str) -> bool:
        return bool(self[name].null_count < len(self.values))

    def numbers(self, name: str, empty: Any) -> np.ndarray:
        values = self[name].fill_null(empty.item()) if self[name].null_count else self[name]
        return values.to_numpy().astype(empty.dtype, copy=False)

    def texts(self, name: str) -> tuple[Ints, pd.Index]:
        """Each one's number, -1 for a null, and the texts."""
        coded = _coded(self[name])
        numbers = coded.indices.fill_null(-1) if coded.null_count else coded.indices
        return numbers.to_numpy(), pd.Index(coded.dictionary.to_pylist(), dtype=object)

    def with_fields(self, changed: Mapping[str, Any]) -> pa.ListArray:
        names = [field.name for field in self.values.type]
        records = pa.StructArray.from_arrays([_whole(changed.get(name, self[name])) for name in names], names)
        offsets = np.append(0, self.lengths.cumsum()).astype(np.int32)
        return pa.ListArray.from_arrays(offsets, records, mask=_whole(self.column.is_null()))


def compacted(rows: pa.Table) -> pa.Table:
    """With each id in `met` held once, so that a record takes some 40 bytes however long its ids are."""
    if pa.types.is_dictionary(rows["met"].type.value_type.field(_REPEATED[0]).type):
        return rows
    met = Lists(rows["met"])
    coded = met.with_fields({name: _coded(met[name]) for name in _REPEATED})
    return rows.set_column(rows.column_names.index("met"), "met", coded)


def release_memory() -> None:
    """Hand back to the system what was freed, once the arrays are large enough for that to matter."""
    if pa.default_memory_pool().max_memory() > MOST_BYTES_KEPT:
        pa.default_memory_pool().release_unused()


def _coded(texts: pa.ChunkedArray) -> pa.DictionaryArray:
    return (
        _whole(texts.unify_dictionaries()) if pa.types.is_dictionary(texts.type) else _whole(texts).dictionary_encode()
    )


def _whole(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(values, pa.ChunkedArray):
        return values
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
