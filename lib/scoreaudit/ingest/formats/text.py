"""Delimited and fixed-width text, read in parallel by Spark."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from pyspark.sql import DataFrame, SparkSession

from scoreaudit.errors import InputError
from scoreaudit.ingest import limits
from scoreaudit.ingest.files import Files, InputFile
from scoreaudit.ingest.formats.lines import Piece, measure, number
from scoreaudit.ingest.rows.columns import plain
from scoreaudit.ingest.sql import NO_TEXT, is_in, literal
from scoreaudit.settings.inputs import Layout, span
from scoreaudit.spark.paths import strict_reader, without_globs

DELIMITERS = ",;\t|"
TITLE_LINES = 100  # a header is looked for this far down
CHARSETS = {"utf-8": "UTF-8", "latin-1": "ISO-8859-1", "windows-1252": "ISO-8859-1", "utf-16": "UTF-16"}
_QUOTED = r'"[^"]*+"'


@dataclass(frozen=True)
class Header:
    """Files that agree in this, and in their layout, are read together."""

    names: tuple[str, ...]
    delimiter: str = ""
    text: str = ""  # the header's line, by which its repeats are known
    lines: int = 0  # up to and including the header
    records: int = 0  # the same, without the empty lines that Spark's CSV reader drops


class Delimited(NamedTuple):
    layout: Layout
    header: Header
    places: Collection[int]
    needed: int  # cells that a row must have; it may leave out empty ones after those


def best_row(rows: Iterable[Sequence[str]], expected: Collection[str]) -> tuple[int, int]:
    """How many of the expected names the likeliest header has, and which row it is."""
    counts = [len({plain(cell) for cell in row} & set(expected)) for row in rows] or [0]
    return max(counts), counts.index(max(counts))


class NoHeader(InputError):
    pass


def no_header(path: str, section: str) -> InputError:
    return NoHeader(
        f"{path}: no header with the expected column names was found in the first {TITLE_LINES} lines. Name the file's "
        f"columns in {section}.columns; for a file without a header, set {section}.header or {section}.positions."
    )


def _head_text(path: str, content: bytes, layout: Layout) -> str:
    text = content.decode(CHARSETS[layout.encoding], errors="replace").removeprefix("\ufeff").removeprefix("ï»¿")
    if text.count("\0") > len(text) / 3:
        raise InputError(
            f"{path}: this is not {layout.encoding} text. Save it as UTF-8 CSV, or set the layout's `format` or "
            '`encoding` (Excel\'s "Unicode text" is "utf-16").'
        )
    for line, characters in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        if len(characters) > limits.LINE_LENGTH:
            raise _too_long(path, f"line {line}")
    return text


def find_headers(
    files: Files, found: Sequence[InputFile], layout: Layout, expected: Collection[str], section: str
) -> Iterator[Header]:
    parts = [part for file in found for part in file.parts]
    heads = files.heads(parts, 1 + TITLE_LINES + layout.skip_lines, 5 * limits.LINE_LENGTH, layout.encoding == "utf-16")
    for file in found:
        texts = [text for part in file.parts if (text := _head_text(part, next(heads), layout)).strip()]
        yield _common_header(file, texts, layout, expected, section)


def _common_header(
    file: InputFile, texts: list[str], layout: Layout, expected: Collection[str], section: str
) -> Header:
    if not texts:
        raise InputError(f"{file.path}: the file is empty. Deliver it again, or leave it out.")
    if layout.positions:
        return Header(tuple(layout.positions), lines=layout.skip_lines)
    headers = {_header(file.path, text, layout, expected, section) for text in texts}
    if len(headers) > 1:
        raise InputError(f"{file.path}: its parts have different headers. Name each part as a file of its own.")
    return headers.pop()


def _header(path: str, text: str, layout: Layout, expected: Collection[str], section: str) -> Header:
    lines = list(islice(io.StringIO(text, newline=None), TITLE_LINES + layout.skip_lines))
    delimiters = layout.delimiter or DELIMITERS
    if layout.header:
        first = "".join(lines[layout.skip_lines :][:1])
        skipped = sum(bool(line.strip()) for line in lines[: layout.skip_lines])
        return Header(layout.header, max(delimiters, key=first.count), "", layout.skip_lines, skipped)
    candidates = []
    for delimiter in delimiters:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        try:
            records = [(row, reader.line_num) for row in reader if row]
        except csv.Error:
            continue
        count, row = best_row((row for row, _ in records), expected)
        names, line = records[row]
        candidates.append((count, Header(tuple(names), delimiter, lines[line - 1].rstrip("\n"), line, row + 1)))
    count, header = max(candidates, key=lambda candidate: candidate[0], default=(0, Header(())))
    if not count:
        raise no_header(path, section)
    return header


def read_fixed(spark: SparkSession, files: Sequence[InputFile], layout: Layout, places: Collection[int]) -> DataFrame:
    if layout.encoding == "utf-16":
        raise InputError(f"{files[0].path}: fixed-width text cannot be read as UTF-16. Save it as UTF-8.")
    # Splitting passes the line through Java's decoder, after which a stray Latin-1 byte counts as one character.
    lines, pieces = _lines(spark, files, layout, as_utf8="split(value, '\\n')[0]")
    spans = [span(text) for text in layout.positions.values()]
    cells = [f"substring(value, {spans[place][0]}, {spans[place][1]}) AS c{place}" for place in places]
    records = number(lines, pieces).where(f"line_in_part > {layout.skip_lines} AND NOT {_is_empty('value', ' ')}")
    return records.selectExpr("file", "line", *cells, f"{NO_TEXT} AS cell_count")


def read_delimited(spark: SparkSession, files: Sequence[InputFile], how: Delimited) -> list[DataFrame]:
    layout, header, places, needed = how
    if layout.encoding == "utf-16":
        return [_read_whole(spark, files, how)]
    lines, pieces = _lines(spark, files, layout)
    # Only a reader that starts at the top of a file can tell a quoted line break from the end of a record.
    if whole := {piece.file for piece in pieces if piece.measures["open_quotes"]}:
        others = [file for file in files if file.path not in whole]
        return [
            _read_whole(spark, [file for file in files if file.path in whole], how),
            *(read_delimited(spark, others, how) if others else []),
        ]
    width = len(header.names)
    cells = f"split(value, {literal(re.escape(header.delimiter) if header.delimiter != chr(9) else chr(9))})"
    count = _cell_count("size(cells)", "value", header, needed)
    if any(piece.measures["quotes"] for piece in pieces):
        options = ", ".join(f"'{name}', {literal(value)}" for name, value in _csv_options(header).items())
        record = f"from_csv(value, '{_csv_schema(width)}', map({options}))"
        # The spaces before an opening quote, as in `a, "b"`, are not part of the cell.
        opening = literal(f'(^|{re.escape(header.delimiter)}) +"')
        tidy = f"""IF(contains(value, ' "'), regexp_replace(value, {opening}, {literal('$1"')}), value)"""
        cells = f"IF(contains(value, '\"'), NULL, {cells})"
        parsed = [f"IF(contains(value, '\"'), {record.replace('(value,', f'({tidy},', 1)}, NULL) AS record"]
        chosen = [f"IF(cells IS NULL, record.c{place}, get(cells, {place})) AS c{place}" for place in places]
        count = f"IF(cells IS NULL, {_count_of_malformed('record.malformed', header, needed)}, {count})"
    else:
        parsed, chosen = [], [f"get(cells, {place}) AS c{place}" for place in places]
    records = number(lines, pieces).where(
        f"line_in_part > {header.lines} AND NOT {_is_empty('value', header.delimiter)} "
        f"AND NOT {is_in('value', [header.text, chr(0xFEFF) + header.text])}"
    )
    split = records.selectExpr("file", "line", "value", f"{cells} AS cells", *parsed)
    return [split.selectExpr("file", "line", *chosen, f"{count} AS cell_count")]


def _lines(
    spark: SparkSession, files: Sequence[InputFile], layout: Layout, as_utf8: str = "value"
) -> tuple[DataFrame, list[Piece]]:
    lines = strict_reader(spark).text([without_globs(part) for file in files for part in file.parts])
    odd = "(octet_length(value) - octet_length(replace(value, '\"'))) % 2 = 1"
    measures = {
        "longest": "max(octet_length(value))",
        "quotes": "bool_or(contains(value, '\"'))",
        "open_quotes": f"bool_or(contains(value, '\"') AND {odd})",
    }
    lines, pieces = measure(lines, files, measures)
    for piece in pieces:
        if piece.measures["longest"] > limits.LINE_LENGTH:
            raise _too_long(piece.file, f"a line among {piece.first_line:,} to {piece.first_line + piece.count - 1:,}")
    text = as_utf8 if layout.encoding == "utf-8" else "decode(CAST(value AS BINARY), 'ISO-8859-1')"
    return lines.selectExpr("piece", "ordinal", f"{text} AS value"), pieces


def _read_whole(spark: SparkSession, files: Sequence[InputFile], how: Delimited) -> DataFrame:
    """One task per file. `line` then counts records, not lines."""
    layout, header, places, needed = how
    width = len(header.names)
    reader = (
        strict_reader(spark)
        .schema(_csv_schema(width))
        .options(**_csv_options(header), multiLine=True, encoding=CHARSETS[layout.encoding])
    )
    records = reader.csv([without_globs(part) for file in files for part in file.parts])
    cells = f"concat_ws({literal(header.delimiter)}, {', '.join(f'c{place}' for place in range(width))})"
    # A quote that is never closed swallows the rows after it, delimiters and all.
    swallowed = f"\\n(?:[^\\n{re.escape(header.delimiter)}]*+{re.escape(header.delimiter)}){{{width - 1}}}"
    in_any_cell = " OR ".join(f"rlike(c{place}, {literal(swallowed)})" for place in range(width))
    runs_on = f"contains({cells}, '\\n') AND ({in_any_cell})"
    records, pieces = measure(records, files, {"longest": f"max(length({cells}))", "runs_on": f"bool_or({runs_on})"})
    for piece in pieces:
        if piece.measures["runs_on"]:
            raise InputError(f"{piece.file}: a quotation mark opens a cell and runs on over other rows. Close it.")
        if piece.measures["longest"] > limits.LINE_LENGTH:
            raise _too_long(piece.file, "a record")
    repeated = " AND ".join(f"trim(c{place}) <=> {literal(header.names[place].strip())}" for place in places)
    return (
        number(records, pieces)
        .where(f"line_in_part > {header.records} AND NOT {_is_empty(cells, header.delimiter)} AND NOT ({repeated})")
        .selectExpr(
            "file",
            "line",
            *(f"c{place}" for place in places),
            f"{_count_of_malformed('malformed', header, needed)} AS cell_count",
        )
    )


def _csv_schema(width: int) -> str:
    return ", ".join(f"{name} STRING" for name in (*(f"c{place}" for place in range(width)), "malformed"))


def _csv_options(header: Header) -> dict[str, str]:
    return {"sep": header.delimiter, "escape": '"', "columnNameOfCorruptRecord": "malformed"}


def _is_empty(line: str, delimiter: str) -> str:
    filling = delimiter + ' \t"\x1a\xa0'  # 1A ends a file from DOS
    return f"({is_in(f'left({line}, 1)', ['', *filling])} AND ltrim({literal(filling)}, {line}) = '')"


def _cell_count(count: str, line: str, header: Header, needed: int) -> str:
    """Says how many cells a row has, if that is too few or too many. Empty cells at its end do no harm."""
    width = len(header.names)
    filled = f"size(split(rtrim({literal(header.delimiter + ' ')}, {line}), {literal(re.escape(header.delimiter))}))"
    wrong = f"{count} < {needed} OR ({count} > {width} AND {filled} > {width})"
    return f"IF({wrong}, concat({count}, ' cells under a header of {width}'), NULL)"


def _count_of_malformed(record: str, header: Header, needed: int) -> str:
    unquoted = f"regexp_replace({record}, {literal(_QUOTED + '|[' + chr(13) + chr(10) + ']')}, '')"
    count = f"size(split({unquoted}, {literal(re.escape(header.delimiter))}))"
    return f"IF({record} IS NULL, NULL, {_cell_count(count, unquoted, header, needed)})"


def _too_long(path: str, place: str) -> InputError:
    return InputError(
        f"{path}: {place} is longer than the limit of {limits.LINE_LENGTH:,} characters. "
        "Check that this is the right file, and that its rows end in line breaks."
    )
