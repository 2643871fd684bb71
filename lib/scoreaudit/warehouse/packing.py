"""Frames and models as bytes in one cell, so that Spark moves a bundle without touching its rows. No pickles."""

import dataclasses
import io
from collections.abc import Iterator
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd
import pyarrow as pa

_LIGHT_COMPRESSION = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 1), use_threads=False)


def pack_rows(rows: pa.Table | pd.DataFrame) -> bytes:
    if isinstance(rows, pd.DataFrame):
        rows = pa.Table.from_pandas(rows, preserve_index=False, nthreads=1).replace_schema_metadata()
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, rows.schema, options=_LIGHT_COMPRESSION) as writer:
        writer.write_table(rows)
    return sink.getvalue()


def unpack_rows(packed: bytes) -> pa.Table:
    return pa.ipc.open_stream(packed).read_all()


def pack_model(model: Any) -> bytes:
    sink = io.BytesIO()
    np.savez(sink, **dict(_leaves(model, "model")))
    return sink.getvalue()


def unpack_model(packed: bytes, kind: type) -> Any:
    with np.load(io.BytesIO(packed)) as arrays:
        return _rebuild(kind, "model", arrays)


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from _leaves(getattr(value, field.name), f"{path}.{field.name}")
    elif isinstance(value, tuple):
        yield path, len(value)
        for index, element in enumerate(value):
            yield from _leaves(element, f"{path}.{index}")
    else:
        yield path, value


def _rebuild(kind: Any, path: str, arrays: Any) -> Any:
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**{name: _rebuild(hint, f"{path}.{name}", arrays) for name, hint in get_type_hints(kind).items()})
    value = arrays[path]
    if get_origin(kind) is tuple:
        return tuple(_rebuild(get_args(kind)[0], f"{path}.{index}", arrays) for index in range(value))
    return value.item() if value.ndim == 0 else value
