"""A table's rows to and from the bytes of its Parquet files, without Spark."""

import io
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from scoreaudit.warehouse.schema import Table


def to_parquet(rows: pa.Table) -> bytes:
    sink = io.BytesIO()
    texts = [field.name for field in rows.schema if field.type == pa.string()]
    pq.write_table(rows, sink, use_dictionary=texts, store_schema=False)
    return sink.getvalue()


def from_parquet(table: Table, content: bytes, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    """In parts, and in the table's types. A column that the file lacks is null."""
    schema = pa.schema(map(table.stored_schema.field, columns or table.stored_schema.names))
    file = pq.ParquetFile(pa.BufferReader(content))
    present = [name for name in schema.names if name in file.schema_arrow.names]
    for part in file.iter_batches(columns=present, use_threads=False):
        arrays = [part[name] if name in present else pa.nulls(len(part)) for name in schema.names]
        yield pa.table(arrays, schema.names).cast(schema)


def joined(table: Table, parts: Sequence[pa.Table], columns: Sequence[str] | None = None) -> pa.Table:
    return pa.concat_tables(parts or [table.stored_schema.empty_table().select(columns or table.stored_schema.names)])
