"""`scoreaudit seal`, `verify`, `maintain` and `share`."""

from pathlib import Path
from typing import Annotated

import typer

import scoreaudit
from scoreaudit.cli import app
from scoreaudit.cli.options import WarehousePath
from scoreaudit.errors import InputError


@app.command()
def seal(warehouse: WarehousePath, out: Annotated[str, typer.Option(help="A new folder or URI.")]) -> None:
    """Write a self-contained copy of the inputs, settings, models, results and code, with checksums."""
    checksum = scoreaudit.seal(warehouse, out)
    print(f"Sealed in {out}. It holds students' data.\nKeep its checksum somewhere else: {checksum}")


@app.command()
def verify(
    folder: Annotated[str, typer.Argument(metavar="SEAL", help="The folder that `scoreaudit seal` wrote.")],
    checksum: Annotated[str | None, typer.Option(help="The checksum that `scoreaudit seal` printed.")] = None,
    scratch: Annotated[str | None, typer.Option(hidden=True)] = None,
    tolerance: Annotated[float, typer.Option(help="Relative difference allowed between numbers.")] = 1e-6,
) -> None:
    """Recompute a seal's results from its inputs. Exit status 1 means that something differs."""
    if not 0 <= tolerance < 1:
        raise InputError("--tolerance: give a number from 0 to below 1, such as 1e-6.")
    verdict = scoreaudit.verify(folder, checksum=checksum, scratch=scratch, tolerance=tolerance)
    print(f"Seal of run {verdict.run_id}, checksum {verdict.checksum}")
    if not verdict.same_code:
        print(f"It was made by other code. To use that: PYTHONPATH={folder}/scoreaudit.zip python -m scoreaudit verify")
    for damage in verdict.damage:
        print(f"Damaged: {damage}.")
    for table, test, sealed, recomputed in verdict.differences:
        print(f"Differs: {table}{test and f', {test}'}: {sealed:,} sealed and {recomputed:,} recomputed rows differ.")
    if not verdict.agrees:
        raise typer.Exit(1)
    print(f"Every file is intact, and all {verdict.tables_compared} recomputed tables agree.")


@app.command()
def maintain(
    warehouse: WarehousePath,
    drop: Annotated[
        bool, typer.Option("--drop-old-versions", help="Keep no old versions, rather than 7 days'.")
    ] = False,
) -> None:
    """Compact the tables, and delete the files of old versions."""
    tables = scoreaudit.maintain(warehouse, keep_old_versions=not drop)
    print(f"Compacted and vacuumed {len(tables)} tables in {warehouse}.")


@app.command()
def share(
    folder: Annotated[Path, typer.Argument(help="A warehouse, seal or report on a disk.")],
    group: Annotated[str | None, typer.Option(help="The group that may read it. Without one, it is private.")] = None,
) -> None:
    """Let a group read a folder, and all that is written there later."""
    from scoreaudit import permissions
    from scoreaudit.report.folder import MANIFEST, check_folder
    from scoreaudit.warehouse.opening import own_entries

    of_report = {name.partition("/")[0] for name in check_folder(folder)}
    permissions.share(folder, {*own_entries(), *of_report, MANIFEST}, group)
    print(f"{folder} may be read by its owner" + (f" and the group {group}." if group else " alone."))
