"""`scoreaudit check` and `scoreaudit init`: get a vendor's files in."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scoreaudit.cli import app
from scoreaudit.cli.options import ConfigFile, Overrides
from scoreaudit.errors import InputError

if TYPE_CHECKING:
    from scoreaudit.pipeline.check import Check

MOST_FAULTS_SHOWN = 200


@app.command()
def check(
    responses: Annotated[list[str], typer.Option(metavar="PATH...", help="Files, folders or globs.")],
    keys: Annotated[str | None, typer.Option(metavar="PATH", help="Answer keys.")] = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
    first_rows: Annotated[
        bool | None,
        typer.Option(help="Show how each file's first rows decode, answers included.", show_default="on a terminal"),
    ] = None,
) -> None:
    """Read the files as a run would, and show what was found. Writes nothing."""
    from scoreaudit.pipeline.check import check as check_files
    from scoreaudit.settings import load_settings
    from scoreaudit.spark.session import get_spark

    settings = load_settings(config, overrides or [])
    found = check_files(get_spark(), responses, keys, settings)
    shown = _first_rows(found) if (sys.stdout.isatty() if first_rows is None else first_rows) else []
    print("\n".join([*shown, *_files(found), *_tests(found), *_faults(found)]))
    if found.refusal:
        raise found.refusal
    print("\nThese files can be loaded.")


@app.command()
def init(
    sample: Annotated[str | None, typer.Argument(help="A file of responses, or a bank.", show_default=False)] = None,
    responses: Annotated[list[str] | None, typer.Option(metavar="PATH", help="The same, as `run` takes it.")] = None,
    keys: Annotated[str | None, typer.Option(metavar="PATH", help="A file of keys, or a bank.")] = None,
    out: Annotated[Path, typer.Option(help="The settings file to write; - prints it.")] = Path("scoreaudit.toml"),
) -> None:
    """Write a commented settings file for the layout of a sample."""
    from scoreaudit.ingest.draft import draft_settings
    from scoreaudit.spark.session import get_spark

    if not (sample := sample or next(iter(responses or []), None)) and not keys:
        raise InputError("init: no sample is named. Give a file of responses.")
    if str(out) == "-":
        print(draft_settings(get_spark(), sample, keys), end="")
        return
    if out.exists():
        raise InputError(f"{out}: this file exists, and is left as it is. Give another name with --out.")
    text = draft_settings(get_spark(), sample, keys)
    try:
        out.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{out}: cannot be written: {error.strerror}. Give another place with --out.") from None
    print(
        f"Wrote {out}. Go through its lines marked CHECK, then use `scoreaudit check --config {out} --responses ...`."
    )


def _first_rows(found: "Check") -> Iterable[str]:
    for file, rows in found.first_rows.groupby("file"):
        yield f"First rows of {file}"
        for row in rows.itertuples():
            facts = {"year": row.year, "grade": row.grade, "subject": row.subject, "form": row.form}
            facts |= {"school": row.school_id, "room": row.classroom_id, "score": row.scale_score}
            known = ", ".join(f"{name} {_cell(value)}" for name, value in facts.items() if value not in (None, ""))
            yield f"  line {row.line}: {known}" + (f" (set aside: {row.reason})" if row.reason else "")
            if row.answers is not None:
                yield f"    read     {_cell(row.as_read)}"
                yield f"    decoded  {_cell(row.answers)}"
        yield ""


def _files(found: "Check") -> Iterable[str]:
    counts = [
        (file.path, file.role, file.rows_read, file.rows_used, file.rows_read - file.rows_used)
        for file in found.summary.files
    ]
    yield from _table(["File", "Holds", "Rows read", "Used", "Set aside"], counts)
    if len(found.set_aside):
        yield ""
        yield from _table(
            ["File", "Set aside as", "Rows", "First line", "Found there"], found.set_aside.values.tolist()
        )
    yield from (f"Note: {note}" for note in found.summary.notes)


def _tests(found: "Check") -> Iterable[str]:
    tests = found.tests
    linked = (
        tests.linked.map(lambda share: f"{share:.0%}", na_action="ignore")
        .astype(object)
        .where(tests.linked.notna(), "no such test")
    )
    titles = [
        "Year",
        "Grade",
        "Subject",
        "Students",
        "With answers",
        "With score",
        "Rooms",
        "Linked to the year before",
    ]
    yield ""
    yield from _table(titles, tests.astype({"year": str}).assign(linked=linked).values.tolist())


def _faults(found: "Check") -> Iterable[str]:
    yield f"\nFaults in the data: {len(found.faults) or 'none'}"
    yield from (f"  {_cell(fault)}" for fault in found.faults[:MOST_FAULTS_SHOWN])


def _table(titles: Sequence[str], rows: Sequence[Sequence[Any]]) -> Iterable[str]:
    """Plain text, so that no path or reason is cut short to fit a terminal."""
    cells = [list(titles), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _cell(value: Any) -> str:
    text = "" if value is None else f"{value:,}" if isinstance(value, int) and value > 9999 else str(value)
    return "".join(character if character.isprintable() else "?" for character in text)
