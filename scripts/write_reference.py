"""Write docs/tables.md and docs/settings.md from the definitions. With --check, only say whether they are current."""

import inspect
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import pyarrow as pa
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from scoreaudit.settings import Settings
from scoreaudit.warehouse.schema import RUN_ID
from scoreaudit.warehouse.tables import all_tables

DOCS = Path(__file__).resolve().parents[1] / "docs"
SQL_TYPES = {"int32": "int", "int64": "bigint", "bool": "boolean", "timestamp[us, tz=UTC]": "timestamp"}
BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
MOST_CHOICES = 12

TABLES_OPENING = """# Tables

Each table is a plain Delta table at `WAREHOUSE/<name>`, or in the warehouse's schema. It holds the current results, so
`SELECT *` needs no filter on runs.
A *test* is a `year`, `grade` and `subject`; a *room* is a `school_id` and `classroom_id`. Every table also has
`run_id`: {run_id} [sql.md](sql.md) has example queries. `make docs` writes this page from the table definitions.
"""

SETTINGS_OPENING = """# Settings

Give settings in a TOML file (`--config FILE`, see [conf/settings.toml](../conf/settings.toml)) or one at a time
(`--set copying.keep=all`), which overrides the file. A list may have commas: `--set detectors=paper,copying`.
Unknown names are refused. A run uses only the settings given to it, and records them in `runs`. `make docs` writes this
page from the definitions.

| Environment variable | Meaning |
|---|---|
| `SCOREAUDIT_JARS` | A folder with Delta's jars, for a machine without internet. |
| `SCOREAUDIT_MEMORY` | Heap of the local Spark, such as `8g`. Default: a third of memory, less 1 GB per core. |
| `SCOREAUDIT_DEBUG` | `1` shows Spark's log and the full text of errors, which may quote students' data. |
"""


def row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


def sql_type(kind: pa.DataType) -> str:
    if pa.types.is_map(kind):
        return f"map of {sql_type(kind.item_type)}"
    if pa.types.is_list(kind):
        return f"array of {sql_type(kind.value_type)}"
    if pa.types.is_struct(kind):
        return f"struct ({', '.join(field.name for field in kind)})"
    return SQL_TYPES.get(str(kind), str(kind))


def tables_page() -> Iterator[str]:
    tables = [table for _, table in sorted(all_tables().items())]
    yield TABLES_OPENING.format(run_id=RUN_ID.comment.lower())
    yield "| Table | One row per |\n|---|---|"
    yield from (row([f"[`{table.name}`](#{table.name})", table.one_row_per]) for table in tables)
    for table in tables:
        yield f"\n## {table.name}\n\nOne row per {table.one_row_per}.\n\n| Column | Type | Meaning |\n|---|---|---|"
        yield from (row([f"`{name}`", sql_type(kind), comment]) for name, kind, comment in table.columns)


def parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from parts(argument)


def section_of(field: FieldInfo) -> type[BaseModel] | None:
    return next(
        (part for part in parts(field.annotation) if isinstance(part, type) and issubclass(part, BaseModel)), None
    )


def allowed(field: FieldInfo) -> str:
    choices = [choice for part in parts(field.annotation) if get_origin(part) is Literal for choice in get_args(part)]
    bounds = [
        f"{words} {getattr(rule, name)}"
        for rule in field.metadata
        for name, words in BOUNDS.items()
        if hasattr(rule, name)
    ]
    return ", ".join([f"`{choice}`" for choice in choices if len(choices) <= MOST_CHOICES] + bounds)


def default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    return "" if value in (None, (), {}, "") else f"`{json.dumps(value)}`"


def section(model: type[BaseModel], path: str, about: str, written: dict[tuple[str, str], str]) -> Iterator[str]:
    """A setting that several sections inherit is described once."""
    own, shared = {}, dict[str, list[str]]()
    for name, field in model.model_fields.items():
        owner = next(base.__name__ for base in model.__mro__ if name in inspect.get_annotations(base))
        if path.startswith("input") and written.setdefault((owner, name), path) != path:
            shared.setdefault(written[owner, name], []).append(f"`{name}`")
        else:
            own[name] = field
    yield f"\n## {f'`[{path}]`' if path else 'Top level'}"
    yield from filter(str.strip, [f"\n{about}"])
    yield from (f"\nAs in `[{place}]`: {', '.join(names)}." for place, names in shared.items())
    if plain := {name: field for name, field in own.items() if not section_of(field)}:
        yield "\n| Setting | Default | Values | Meaning |\n|---|---|---|---|"
        yield from (
            row([f"`{name}`", default(field), allowed(field), field.description or ""]) for name, field in plain.items()
        )
    for name, field in own.items():
        if inner := section_of(field):
            yield from section(inner, f"{path}.{name}".lstrip("."), field.description or inner.__doc__ or "", written)


def main() -> None:
    pages = {"tables.md": tables_page(), "settings.md": [SETTINGS_OPENING.rstrip(), *section(Settings, "", "", {})]}
    for name, lines in pages.items():
        text = "\n".join(lines) + "\n"
        if "--check" not in sys.argv:
            (DOCS / name).write_text(text, encoding="utf-8")
        elif (DOCS / name).read_text(encoding="utf-8") != text:
            sys.exit(f"docs/{name} is out of date. Run `make docs`.")


if __name__ == "__main__":
    main()
