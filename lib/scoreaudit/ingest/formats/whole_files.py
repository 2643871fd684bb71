"""Workbooks and SAS, SPSS and Stata files, which their libraries read whole, on the driver."""

import io
import re
import zipfile
from collections.abc import Collection
from typing import Any

import pandas as pd

from scoreaudit.errors import InputError
from scoreaudit.ingest import limits
from scoreaudit.ingest.files import Files, InputFile
from scoreaudit.ingest.formats.headers import TITLE_LINES, best_row, no_header
from scoreaudit.settings.inputs import Coding, Layout, ResponsesLayout
from scoreaudit.spark.paths import content_of

FORMATS = ("xlsx", "sas", "xport", "spss", "stata")
MOST_EXACT = 10**15  # a spreadsheet keeps 15 digits


def read_whole(
    files: Files, file: InputFile, kind: str, layout: Layout, expected: Collection[str], section: str
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The cells under their column names, indexed by row number; and again with the codes declared as missing."""
    if file.size > limits.WHOLE_FILE_BYTES:
        raise InputError(
            f"{file.path}: larger than the limit of {limits.WHOLE_FILE_BYTES // 10**6} MB for this format. "
            "Export it as CSV or Parquet."
        )
    content = io.BytesIO(content_of(files.spark, file.path))
    try:
        if kind == "xlsx":
            return _workbook(content, file.path, layout, expected, section), None
        return _statistical(content, kind, layout)
    except (InputError, MemoryError, ImportError):
        raise
    except Exception:  # each library has many errors of its own, and they may quote the content
        raise InputError(f"{file.path}: cannot be read as {kind}. Deliver it again, or set {section}.format.") from None


def as_text(value: Any) -> str | None:
    if pd.isna(value):
        return None
    if isinstance(value, int | float) and abs(value) >= MOST_EXACT:
        return f"{value:E}"
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _statistical(content: io.BytesIO, kind: str, layout: Layout) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    import pyreadstat

    read: Any = {
        "sas": pyreadstat.read_sas7bdat,
        "xport": pyreadstat.read_xport,
        "spss": pyreadstat.read_sav,
        "stata": pyreadstat.read_dta,
    }[kind]
    encoding = None if layout.encoding == "utf-8" else "WINDOWS-1252"
    cells, _ = read(content, encoding=encoding)
    has_codes = kind != "xport" and isinstance(layout, ResponsesLayout) and layout.coding != Coding()
    codes = read(io.BytesIO(content.getvalue()), encoding=encoding, user_missing=True)[0] if has_codes else None
    return cells.set_axis(range(1, len(cells) + 1)), codes


def _workbook(content: io.BytesIO, path: str, layout: Layout, expected: Collection[str], section: str) -> pd.DataFrame:
    import openpyxl

    with zipfile.ZipFile(content) as parts:  # the quick mode does not know of merged cells
        is_quick = not any(b"mergeCell " in parts.read(name) for name in parts.namelist() if "worksheets/" in name)
    book = openpyxl.load_workbook(content, read_only=is_quick, data_only=True)
    if layout.sheet and layout.sheet not in book.sheetnames:
        raise InputError(
            f"{path}: there is no sheet '{layout.sheet}'. Set {section}.sheet to one of {book.sheetnames}."
        )
    headers = {}
    for sheet in [book[layout.sheet]] if layout.sheet else book.worksheets:
        if is_quick:
            sheet.reset_dimensions()  # some programs record too small a size, and rows past it would be lost
        top = sheet.iter_rows(max_row=TITLE_LINES, values_only=True)
        headers[sheet.title] = best_row(([as_text(value) or "" for value in row] for row in top), expected)
    most = max(count for count, _ in headers.values())
    if not most:
        raise no_header(path, section)
    titles = [title for title, (count, _) in headers.items() if count == most]
    if len(titles) > 1:
        raise InputError(
            f"{path}: the sheets {titles} all have the columns. Save each as a file, or set {section}.sheet."
        )
    first = headers[titles[0]][1] + 1
    sheet = book[titles[0]]
    names, *rows = ([_shown(cell) for cell in row] for row in sheet.iter_rows(min_row=first))
    padded = [(row + [None] * len(names))[: len(names)] for row in rows]
    for merged in () if is_quick else sheet.merged_cells.ranges:  # a cell that spans rows stands for each of them
        for row in range(merged.min_row, merged.max_row + 1) if merged.min_row > first else ():
            padded[row - first - 1][merged.min_col - 1] = _shown(sheet.cell(merged.min_row, merged.min_col))
    numbers = range(first + 1, first + 1 + len(rows))
    return pd.DataFrame(padded, index=numbers, columns=[name or "" for name in names], dtype=object)


def _shown(cell: Any) -> str | None:
    """A whole number keeps the leading zeros that its format shows."""
    text = as_text(cell.value)
    return (
        text.zfill(len(cell.number_format))
        if text and text.isdigit() and re.fullmatch("0+", cell.number_format)
        else text
    )
