"""Open files of any format as records of text."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql.types import ArrayType, DoubleType, FloatType, FractionalType, StructField, StructType

from scoreaudit.errors import InputError
from scoreaudit.ingest.files import TABLE_PREFIX, Files, InputFile, reading
from scoreaudit.ingest.formats import delimited, headers, text, whole_files
from scoreaudit.ingest.formats.lines import measure, number
from scoreaudit.ingest.formats.trt import records as trt
from scoreaudit.ingest.rows.columns import STRINGS, Binding, Role, bind, expected_names
from scoreaudit.ingest.sql import NO_TEXT, literal
from scoreaudit.settings.inputs import Layout, ResponsesLayout
from scoreaudit.spark.paths import strict_reader, without_globs
from scoreaudit.spark.properties import with_properties


@dataclass(frozen=True)
class Batch:
    """Files with the same layout and columns."""

    files: Sequence[InputFile]
    header: Sequence[str]
    bindings: Sequence[Binding]
    # `file`, `line`, `flaw` (null unless its cells are amiss), and c0, c1... for the bound places of the header
    records: DataFrame


def open_files(files: Files, found: Sequence[InputFile], layout: Layout, role: Role) -> list[Batch]:
    expected = expected_names(layout, role)
    texts: dict[headers.Header, list[InputFile]] = defaultdict(list)
    parquets: dict[StructType, list[InputFile]] = defaultdict(list)
    batches, plain, reports = [], [], []
    for file in found:
        kind = format_of(file, layout, role.section)
        if kind in ("delimited", "fixed"):
            plain.append(file)
        elif kind == "trt":
            reports.append(file)
        elif kind in whole_files.FORMATS:
            batches.append(_from_whole(files, file, kind, layout, role))
        elif kind == "parquet" and file.parts == (file.path,):
            parquets[open_typed(files, [file], kind).schema].append(file)
        else:
            batches.append(_from_typed(files, [file], kind, layout, role))
    for file, header in zip(plain, headers.find_headers(files, plain, layout, expected, role.section), strict=True):
        texts[header].append(file)
    batches += [_from_typed(files, alike, "parquet", layout, role) for alike in parquets.values()]
    batches += [_from_reports(files, reports, layout, role)] if reports else []
    return batches + [_from_text(files, alike, header, layout, role) for header, alike in texts.items()]


def header_of(files: Files, file: InputFile, expected: Collection[str]) -> Sequence[str]:
    """The column names of a file for which there is no layout yet."""
    if file.format == "delimited":
        return next(headers.find_headers(files, [file], Layout(), expected, "input")).names
    if file.format == "trt":
        return trt.HEADER
    if file.format in whole_files.FORMATS:
        return [str(name) for name in whole_files.read_whole(files, file, file.format, Layout(), expected, "input")[0]]
    return open_typed(files, [file], file.format).columns


def format_of(file: InputFile, layout: Layout, section: str) -> str:
    if file.format in ("delta", "table"):
        return file.format
    kind = layout.format or ("fixed" if layout.positions else file.format)
    if kind in ("delta", "table"):
        raise InputError(f"{file.path}: not a Delta table, nor a name such as table:db.scores. Check {section}.format.")
    if (kind == "fixed") != bool(layout.positions):
        raise InputError(f"{section}: fixed-width files, and only those, need {section}.positions. Correct the layout.")
    return kind


def open_typed(files: Files, alike: Sequence[InputFile], kind: str) -> DataFrame:
    spark, path = files.spark, alike[0].path
    if kind == "table":
        return spark.table(path.removeprefix(TABLE_PREFIX))
    if kind == "delta":
        return strict_reader(spark).load(path, "delta", versionAsOf=alike[0].version)  # the one that was fingerprinted
    # Inference would turn the folder school_id=007 into 7.
    as_text = {"spark.sql.sources.partitionColumnTypeInference.enabled": "false"}
    with reading([file.path for file in alike]), with_properties(spark, as_text):
        paths = [without_globs(file.path) for file in alike]
        # With its schema, since Spark Connect would infer that only later.
        return strict_reader(spark).schema(strict_reader(spark).parquet(*paths).schema).parquet(*paths)


def _places(bindings: Sequence[Binding]) -> list[int]:
    return sorted({place for binding in bindings for places in binding.columns.values() for place in places})


def _from_text(files: Files, alike: Sequence[InputFile], header: headers.Header, layout: Layout, role: Role) -> Batch:
    bindings = bind(alike[0].path, header.names, layout, role)
    if layout.positions:
        return Batch(alike, header.names, bindings, text.read_fixed(files.spark, alike, layout, _places(bindings)))
    needed = 1 + max(bindings[0].columns.get(field, (0,))[0] for field in (*role.required, "answers"))
    records = text.read_delimited(files.spark, alike, layout, header)
    return Batch(alike, header.names, bindings, delimited.cells(records, header, _places(bindings), needed))


def _from_reports(files: Files, reports: Sequence[InputFile], layout: Layout, role: Role) -> Batch:
    if not isinstance(layout, ResponsesLayout):
        raise InputError(f"{reports[0].path}: XML is read only as responses. Give keys and rosters as CSV.")
    return Batch(
        reports, trt.HEADER, bind(reports[0].path, trt.HEADER, layout, role), trt.read_records(files, reports, layout)
    )


def _from_typed(files: Files, alike: Sequence[InputFile], kind: str, layout: Layout, role: Role) -> Batch:
    table = open_typed(files, alike, kind)
    bindings = bind(alike[0].path, table.columns, layout, role)
    separator = layout.coding.separator if isinstance(layout, ResponsesLayout) else ""
    times = {place for own in bindings for name in ("seconds", "steps") for place in own.columns.get(name, ())}
    cells = [
        f"{_as_text(table.schema[place], ';' if place in times else separator)} AS c{place}"
        for place in _places(bindings)
    ]
    if kind == "parquet":
        marked, pieces = measure(table.selectExpr(*cells, "_metadata"), alike, {})
        records = number(marked.drop("_metadata"), pieces)
    else:
        records = table.selectExpr(
            *cells, f"{literal(alike[0].path)} AS file", "monotonically_increasing_id() + 1 AS line"
        )
    return Batch(alike, table.columns, bindings, _filled(records, _places(bindings)))


def _as_text(field: StructField, separator: str) -> str:
    column, kind = "`" + field.name.replace("`", "``") + "`", field.dataType
    if isinstance(kind, ArrayType):
        missing = "" if separator else " "
        return f"array_join(CAST({column} AS ARRAY<STRING>), {literal(separator)}, '{missing}')"
    if isinstance(kind, FractionalType):  # ids and codes are stored as floats wherever one is missing
        exact = 2**24 if isinstance(kind, FloatType) else 2**53 if isinstance(kind, DoubleType) else 10**18
        whole = f"abs({column}) < {exact} AND {column} = rint({column})"
        return (
            f"CASE WHEN isnan({column}) THEN NULL WHEN {whole} THEN string(bigint({column})) ELSE string({column}) END"
        )
    return f"CAST({column} AS STRING)"


def _from_whole(files: Files, file: InputFile, kind: str, layout: Layout, role: Role) -> Batch:
    cells, codes = whole_files.read_whole(files, file, kind, layout, expected_names(layout, role), role.section)
    header = [str(name) for name in cells.columns]
    bindings = bind(file.path, header, layout, role)
    places = _places(bindings)
    columns = {f"c{place}": [whole_files.as_text(value) for value in cells.iloc[:, place]] for place in places}
    if codes is not None and isinstance(layout, ResponsesLayout):  # a code that the layout explains is a mark
        marks = {*(layout.coding.blank or ()), *(layout.coding.several or ()), *(layout.coding.not_presented or ())}
        for place in {place for own in bindings for name in STRINGS for place in own.columns.get(name, ())}:
            texts = zip(columns[f"c{place}"], map(whole_files.as_text, codes.iloc[:, place]), strict=True)
            columns[f"c{place}"] = [code if code in marks else cell for cell, code in texts]
    chosen = pd.DataFrame({"line": cells.index, **columns})
    schema = ", ".join(["line long", *(f"{name} string" for name in columns)])
    records = files.spark.createDataFrame(chosen if len(chosen) else [], schema)
    return Batch([file], header, bindings, _filled(records.selectExpr("*", f"{literal(file.path)} AS file"), places))


def _filled(records: DataFrame, places: Collection[int]) -> DataFrame:
    names = [f"c{place}" for place in places]
    first_filled = ", ".join(f"nullif(trim({name}), '')" for name in names)
    filled = records.where(f"coalesce({first_filled}) IS NOT NULL")
    return filled.selectExpr("file", "line", *names, f"{NO_TEXT} AS flaw")
