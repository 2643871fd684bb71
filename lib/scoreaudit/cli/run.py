"""`scoreaudit run`, and the other commands that change what a warehouse holds."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import scoreaudit
from scoreaudit.cli import app
from scoreaudit.cli.display import show_run
from scoreaudit.cli.options import ConfigFile, Overrides, WarehousePath
from scoreaudit.errors import InputError

JsonTo = Annotated[
    str | None,
    typer.Option("--json", metavar="PATH", help="Write the summary as JSON to this file or URI; - prints it."),
]
Stage = StrEnum("Stage", ["sheets", "histories", "models", "scores", "findings", "summaries"])


@app.command()
def run(
    warehouse: WarehousePath,
    responses: Annotated[
        list[str] | None, typer.Option(metavar="PATH...", help="Files, folders or globs. Files loaded earlier stay.")
    ] = None,
    keys: Annotated[
        str | None, typer.Option(metavar="PATH", help="Answer keys; not needed if loaded earlier, or for scores alone.")
    ] = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
    json_to: JsonTo = None,
    accept: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Load it although it was withdrawn, or lacks students it had; repeatable."),
    ] = None,
    ingest_only: Annotated[bool, typer.Option("--ingest-only", help="Leave the rest to `scoreaudit stage`.")] = False,
) -> None:
    """Load what is new or changed, and bring every result up to date. Without --config, settings stay as they were."""

    def work() -> Any:
        settings, changes = (
            (scoreaudit.load_settings(config, overrides or []), []) if config else (None, overrides or [])
        )
        return scoreaudit.run(
            responses or [], keys, warehouse, settings, overrides=changes, accept=accept or [], ingest_only=ingest_only
        )

    show_run(work, json_to)


@app.command()
def stage(name: Stage, warehouse: WarehousePath, json_to: JsonTo = None) -> None:
    """Run one stage of a run that began with --ingest-only."""
    from scoreaudit.pipeline import run_stage

    show_run(lambda: run_stage(name.value, warehouse), json_to)


@app.command()
def withdraw(
    files: Annotated[list[str], typer.Argument(help="Files or folders, as in the table loaded_files.")],
    warehouse: WarehousePath,
    json_to: JsonTo = None,
) -> None:
    """Take files out of the warehouse, and redo what depended on them."""
    show_run(lambda: scoreaudit.withdraw(files, warehouse), json_to)


@app.command()
def erase(
    warehouse: WarehousePath,
    students: Annotated[Path, typer.Option(help="Text file with a student's id on each line.")],
    json_to: JsonTo = None,
) -> None:
    """Take students out of every table, and delete all old versions of the tables. This cannot be undone."""
    try:  # from a file, since a command line ends up in logs
        student_ids = [line.strip().strip('"') for line in students.read_text(encoding="utf-8-sig").splitlines()]
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"--students: the file cannot be read ({type(error).__name__}). Give a UTF-8 text file of ids."
        ) from None
    if not any(student_ids):
        raise InputError(f"{students}: it is empty. Put a student's id on each line.")
    show_run(lambda: scoreaudit.erase(student_ids, warehouse), json_to)
