"""`scoreaudit report`."""

from pathlib import Path
from typing import Annotated

import typer

from scoreaudit.cli import app
from scoreaudit.cli.options import WarehousePath
from scoreaudit.errors import InputError


@app.command()
def report(
    warehouse: WarehousePath,
    out: Annotated[Path, typer.Option(help="Folder for the report. An earlier report there is replaced.")],
    room: Annotated[
        list[str] | None,
        typer.Option(
            help="Also show SCHOOL, SCHOOL/ROOM or YEAR/GRADE/SUBJECT/SCHOOL/ROOM, flagged or not; repeatable."
        ),
    ] = None,
    district: Annotated[str | None, typer.Option(help="An extract with nothing of any other district's.")] = None,
    public: Annotated[bool, typer.Option("--public", help="Totals only, with small cells withheld.")] = False,
    show_answers: Annotated[
        bool, typer.Option("--show-answers", help="Show the letters marked. This reveals the answer key.")
    ] = False,
    private: Annotated[
        Path | None,
        typer.Option(
            envvar="SCOREAUDIT_PRIVATE",
            help="Folder for the pseudonym key and the crosswalk.",
            show_default="~/.local/share/scoreaudit",
        ),
    ] = None,
) -> None:
    """Write the findings as pages that open from disk, and as spreadsheets."""
    from scoreaudit.report.build import write_report
    from scoreaudit.report.folder import check_folder
    from scoreaudit.report.gathering import WarehouseSource
    from scoreaudit.report.public import write_public_report
    from scoreaudit.spark.properties import with_properties
    from scoreaudit.spark.session import get_spark
    from scoreaudit.warehouse.opening import open_warehouse
    from scoreaudit.warehouse.runs import finished_run

    if public and (room or district is not None or show_answers):
        raise InputError(
            "--public: it gives the whole state's totals and nothing else. Leave out --room, --district and "
            "--show-answers."
        )
    check_folder(out)
    store = open_warehouse(warehouse, get_spark(small=True))  # Spark's part is many small reads
    with with_properties(store.spark):
        finished_run(store)
        if public:
            print(f"Public report: {write_public_report(WarehouseSource(store), out)}")
            return
        written = write_report(WarehouseSource(store), out, private, district, room or [], show_answers)
    sessions = f"{written.n_sessions:,} of sessions, " if written.n_sessions else ""
    print(
        f"Pages: {written.n_rooms:,} of rooms, {sessions}{written.n_clusters:,} of pairs, "
        f"{written.n_schools:,} of schools."
    )
    print(f"Crosswalk from pseudonyms to ids (keep it apart from the report): {written.crosswalk}")
    print(f"Report: {written.index}")
