"""Lines of delimited text to cells. Every record of every such file is split here, by Spark's CSV parser."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby, islice
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame

from scoreaudit.ingest import reasons
from scoreaudit.ingest.formats.headers import Header
from scoreaudit.ingest.sql import case, literal, new_stage
from scoreaudit.spark.frames import sql_columns

END = "\x1e"  # put after a record's last cell, since the parser does not say how many it found
_RECORDS = pa.schema([("file", pa.string()), ("line", pa.int64()), ("value", pa.string()), ("runs_on", pa.bool_())])
_RECORDS_AT_ONCE = 10_000


def cells(records: DataFrame, header: Header, places: Collection[int], needed: int) -> DataFrame:
    """records: `file`, `line`, `value` and `runs_on`. needed: the cells that a row must have; it may lack the rest."""
    width, delimiter, end = len(header.names), header.delimiter, literal(END)
    names = [f"c{place}" for place in range(width + 1)]

    def parsed(text: str) -> str:
        schema, options = ", ".join(f"{name} STRING" for name in names), f"'sep', {literal(delimiter)}, 'escape', '\"'"
        return f"from_csv(concat({text}, {literal(delimiter + END)}), '{schema}', map({options}))"

    # The spaces before an opening quote, as in `a, "b"`, are not part of the cell.
    opening = literal(f'(^|{re.escape(delimiter)}) +"')
    tidy = f"""IF(contains(value, ' "'), regexp_replace(value, {opening}, {literal('$1"')}), value)"""
    rows = records.selectExpr("file", "line", "runs_on", f"{tidy} AS value")
    rows = new_stage(rows).selectExpr("*", f"{parsed('value')} AS row")

    def count(row: str) -> str:
        """-1 with more cells than the header has."""
        place = f"array_position(array({', '.join(f'{row}.{name}' for name in names)}), {end})"
        return f"IF({row}.c{width} <=> {end}, {width}, {place} - 1)"

    unpadded = f"rtrim({literal(delimiter + ' ')}, value)"
    rows = rows.selectExpr("*", f"{count('row')} AS n_cells")
    rows = rows.selectExpr("*", f"IF(n_cells < 0, {parsed(unpadded)}, NULL) AS filled")
    rows = rows.selectExpr("*", f"IF(n_cells < 0, {count('filled')}, NULL) AS n_filled")
    # A stray delimiter leaves just one more cell where the last was empty. That is harmless only if all rows end so.
    one_more = f"n_filled = {width} AND length(rtrim(value)) = length({unpadded}) + 1"
    too_many = "n_filled < 0" + ("" if header.is_padded else f" OR ({one_more})")
    flaw = case(
        [
            ("runs_on", literal(reasons.OPEN_QUOTE)),
            ("n_cells < 0", f"IF({too_many}, 'more cells than the {width} of the header', NULL)"),
            (f"n_cells < {needed}", f"concat(n_cells, ' cells under a header of {width}')"),
        ]
    )
    chosen = [f"IF(n_cells = {place}, NULL, row.c{place}) AS c{place}" for place in places]
    return rows.selectExpr("file", "line", *chosen, f"{flaw} AS flaw")


def joined_lines(lines: DataFrame, header: Header) -> DataFrame:
    """Records, of which some span lines. Only a reader that starts at the top of a file can tell where they end."""

    def join(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        rows = (row for batch in batches for row in batch.to_pylist())
        records = (record for _, own in groupby(rows, lambda row: row["file"]) for record in _records(own, header))
        while some := list(islice(records, _RECORDS_AT_ONCE)):
            yield pa.RecordBatch.from_pylist(some, _RECORDS)

    in_order = lines.select("file", "line", "value").repartition("file").sortWithinPartitions("file", "line")
    return in_order.mapInArrow(join, sql_columns(_RECORDS))


def _records(lines: Iterable[dict[str, Any]], header: Header) -> Iterator[dict[str, Any]]:
    taken: list[dict[str, Any]] = []
    between = len(header.names) - 1

    def texts() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line["value"] + "\n"

    try:
        for row in csv.reader(texts(), delimiter=header.delimiter, skipinitialspace=True):
            # A quote that is left open swallows the rows after it, delimiters and all.
            parts = [part for cell in row if "\n" in cell for part in cell.split("\n")]
            runs_on = bool(parts) and (
                any(part.count(header.delimiter) >= between for part in parts)
                or all(line["value"].count(header.delimiter) >= between for line in taken)
            )
            yield taken[0] | {"value": " ".join(line["value"] for line in taken), "runs_on": runs_on}
            taken.clear()
    except csv.Error:  # the cell has grown past the reader's limit
        yield taken[0] | {"runs_on": True}
