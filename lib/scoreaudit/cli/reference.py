"""`scoreaudit reference`."""

from typing import Annotated

import typer

import scoreaudit
from scoreaudit.cli import app
from scoreaudit.cli.options import WarehousePath


@app.command()
def reference(
    warehouse: WarehousePath,
    out: Annotated[str, typer.Option(help="A new file or URI, such as reference.parquet.")],
    year: Annotated[int | None, typer.Option(help="Only this year's tests.")] = None,
    grade: Annotated[int | None, typer.Option(help="Only this grade's tests.")] = None,
    subject: Annotated[str | None, typer.Option(help="Only this subject's tests.")] = None,
    for_year: Annotated[
        int | None, typer.Option(help="The year in which the tests of --year are given again.", min=1950, max=2099)
    ] = None,
) -> None:
    """Write the tests' models and calibration, against which a district or a first week can be judged."""
    exported = scoreaudit.reference(warehouse, out, year=year, grade=grade, subject=subject, for_year=for_year)
    for test, reason in exported.left_out.items():
        print(f"No reference for {test}: {reason}.")
    for source in exported.written.values():
        print(f"Made a reference from {source}" + (f", for {for_year}." if for_year else "."))
    print(f"Wrote {out}. It holds no student's data. Guard it as you do the key, which can be worked out from it.")
