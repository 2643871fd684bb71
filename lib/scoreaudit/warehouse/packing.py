"""Rows as bytes in one cell, and models as rows of parameters."""

import dataclasses
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd
import pyarrow as pa

from scoreaudit.warehouse.tables.analysis import PARAMETER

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


def parameters_of(model: Any, name: str = "model") -> Iterator[dict[str, Any]]:
    """The elements of `item_models.parameters`."""
    if dataclasses.is_dataclass(model):
        for field in dataclasses.fields(model):
            yield from parameters_of(getattr(model, field.name), f"{name}.{field.name}")
    elif isinstance(model, tuple):
        yield from parameters_of(len(model), name)
        for index, element in enumerate(model):
            yield from parameters_of(element, f"{name}.{index}")
    else:
        array = np.asarray(model)
        described = {"name": name, "type": array.dtype.str, "shape": array.shape}
        if array.dtype == np.uint8:
            yield described | {"bits": array.tobytes()}
        else:
            yield described | (
                {"texts": array.ravel()} if array.dtype.kind == "U" else {"numbers": array.ravel().astype(float)}
            )


def model_from(parameters: Sequence[pa.StructScalar], kind: type) -> Any:
    return _rebuild(kind, "model", {parameter["name"].as_py(): _array(parameter) for parameter in parameters})


def packed_model(model: Any) -> bytes:
    return pack_rows(pa.table({"parameters": pa.array(parameters_of(model), PARAMETER)}))


def model_of(packed: bytes, kind: type) -> Any:
    return model_from(unpack_rows(packed)["parameters"], kind)


def _array(parameter: pa.StructScalar) -> np.ndarray:
    if parameter["bits"].is_valid:
        values = np.frombuffer(parameter["bits"].as_py(), np.uint8)
    else:
        values = parameter["texts" if parameter["texts"].is_valid else "numbers"].values.to_numpy(zero_copy_only=False)
    return values.astype(parameter["type"].as_py()).reshape(parameter["shape"].as_py())


def _rebuild(kind: Any, name: str, arrays: Mapping[str, np.ndarray]) -> Any:
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**{part: _rebuild(hint, f"{name}.{part}", arrays) for part, hint in get_type_hints(kind).items()})
    value = arrays[name]
    if get_origin(kind) is tuple:
        return tuple(_rebuild(get_args(kind)[0], f"{name}.{index}", arrays) for index in range(value))
    return value.item() if value.ndim == 0 else value
