"""Delimited and fixed-width text, read line by line and in parallel by Spark."""

from collections.abc import Collection, Sequence

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from scoreaudit.errors import InputError
from scoreaudit.ingest import limits
from scoreaudit.ingest.files import InputFile
from scoreaudit.ingest.formats import delimited
from scoreaudit.ingest.formats.headers import Header, too_long
from scoreaudit.ingest.formats.lines import Piece, measure, number
from scoreaudit.ingest.sql import NO_TEXT, is_in, literal, matches
from scoreaudit.settings.inputs import Layout, span
from scoreaudit.spark.paths import strict_reader, without_globs

# Spark decodes no Windows-1252. It differs from Latin-1 in these bytes alone.
_OF_WINDOWS = bytes(range(0x80, 0xA0))


def read_fixed(spark: SparkSession, files: Sequence[InputFile], layout: Layout, places: Collection[int]) -> DataFrame:
    # Splitting passes the line through Java's decoder, after which a stray Latin-1 byte counts as one character.
    lines, pieces = _lines(spark, files, layout, as_utf8="split(value, '\\n')[0]")
    spans = [span(text) for text in layout.positions.values()]
    cells = [f"substring(value, {spans[place][0]}, {spans[place][1]}) AS c{place}" for place in places]
    records = number(lines, pieces).where(f"line_in_part > {layout.skip_lines} AND NOT {_is_empty('value', ' ')}")
    return records.selectExpr("file", "line", *cells, f"{NO_TEXT} AS flaw")


def read_delimited(spark: SparkSession, files: Sequence[InputFile], layout: Layout, header: Header) -> DataFrame:
    """The records under the header: `file`, `line`, `value` and `runs_on`."""
    lines, pieces = _lines(spark, files, layout)
    lines = number(lines, pieces).where(f"line_in_part > {header.lines}")
    records = lines.selectExpr("file", "line", "value", "false AS runs_on")
    if with_open_quotes := sorted({piece.file for piece in pieces if piece.measures["open_quotes"]}):
        may_span_lines = F.col("file").isin(with_open_quotes)
        records = records.where(~may_span_lines).union(delimited.joined_lines(lines.where(may_span_lines), header))
    is_header = is_in("value", [header.text, chr(0xFEFF) + header.text])
    return records.where(f"runs_on OR NOT ({_is_empty('value', header.delimiter)} OR {is_header})")


def _lines(
    spark: SparkSession, files: Sequence[InputFile], layout: Layout, as_utf8: str = "value"
) -> tuple[DataFrame, list[Piece]]:
    is_wide = layout.encoding == "utf-16"  # its bytes cannot be cut into lines
    if too_large := [file for file in files if is_wide and file.size > limits.WHOLE_FILE_BYTES]:
        raise InputError(
            f"{too_large[0].path}: larger than the limit of {limits.WHOLE_FILE_BYTES // 10**6} MB for UTF-16. "
            "Save it as UTF-8."
        )
    paths = [without_globs(part) for file in files for part in file.parts]
    lines = strict_reader(spark).text(paths, wholetext=is_wide)
    if is_wide:
        each = f"explode(split(decode(binary(value), 'UTF-16'), {literal(chr(13) + chr(10) + '?|' + chr(10))}))"
        lines = lines.selectExpr(f"{each} AS value", "_metadata")
    odd = "(octet_length(value) - octet_length(replace(value, '\"'))) % 2 = 1"
    measures = {"longest": "max(octet_length(value))", "open_quotes": f"bool_or(contains(value, '\"') AND {odd})"}
    lines, pieces = measure(lines, files, measures)
    for piece in pieces:
        if piece.measures["longest"] > limits.LINE_LENGTH:
            raise too_long(piece.file, f"a line among {piece.first_line:,} to {piece.first_line + piece.count - 1:,}")
    text = as_utf8 if layout.encoding in ("utf-8", "utf-16") else _as_windows_1252("value")
    return lines.selectExpr("piece", "ordinal", f"{text} AS value"), pieces


def _as_windows_1252(value: str) -> str:
    """Latin-1 too, whose own characters in these places are never text."""
    text, controls = f"decode(binary({value}), 'ISO-8859-1')", _OF_WINDOWS.decode("latin-1")
    meant = _OF_WINDOWS.decode("windows-1252", errors="replace")
    return f"IF({matches(text, f'[{controls}]')}, translate({text}, {literal(controls)}, {literal(meant)}), {text})"


def _is_empty(line: str, delimiter: str) -> str:
    filling = delimiter + ' \t"\x1a\xa0'  # 1A ends a file from DOS
    return f"({is_in(f'left({line}, 1)', ['', *filling])} AND ltrim({literal(filling)}, {line}) = '')"
