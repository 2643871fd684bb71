"""CSV and xlsx in which text stays text."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import xlsxwriter

from scoreaudit.warehouse.schema import records

FORMULA_START = r"^(?=\s*[=+\-@]|[\t\r])"


def write_csv(rows: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    texts = [name for name in rows if pd.api.types.infer_dtype(rows[name]) == "string"]
    safe = {name: rows[name].astype(object).str.replace(FORMULA_START, "'", regex=True) for name in texts}
    rows.assign(**safe).to_csv(path, index=False, encoding="utf-8-sig", float_format="%.6g")


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: Path) -> None:
    with xlsxwriter.Workbook(path, {"nan_inf_to_errors": True}) as book:
        heading, text = book.add_format({"bold": True, "bottom": 1}), book.add_format({"num_format": "@"})
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            sheet.write_row(0, 0, list(rows.columns), heading)
            for line, row in enumerate(records(rows), start=1):
                for column, value in enumerate(row.values()):
                    if isinstance(value, str):
                        sheet.write_string(line, column, value, text)
                    else:
                        sheet.write(line, column, value)
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, len(rows), rows.shape[1] - 1)
            sheet.autofit()
