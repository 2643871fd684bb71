"""`scoreaudit sql` and `scoreaudit register`."""

from typing import Annotated

import typer

from scoreaudit.cli import app
from scoreaudit.cli.options import WarehousePath
from scoreaudit.errors import InputError


@app.command()
def sql(
    text: Annotated[str, typer.Argument(metavar="QUERY", help="One SELECT; docs/sql.md has examples.")],
    warehouse: WarehousePath,
    rows: Annotated[int, typer.Option(help="Most rows to print.", min=1, max=1_000_000)] = 50,
) -> None:
    """Print the answer to a query over the tables."""
    from scoreaudit.warehouse.catalog import query
    from scoreaudit.warehouse.opening import open_warehouse

    query(open_warehouse(warehouse), text).show(rows, truncate=False)


@app.command()
def register(
    warehouse: WarehousePath,
    database: Annotated[str, typer.Option(help="NAME or CATALOG.NAME.")] = "scoreaudit",
    only_print: Annotated[bool, typer.Option("--print", help="Print the SQL, to be run elsewhere.")] = False,
) -> None:
    """Register the tables in Spark's catalog."""
    from scoreaudit.warehouse import catalog
    from scoreaudit.warehouse.opening import open_warehouse

    opened = open_warehouse(warehouse)
    if only_print:
        print("\n".join(f"{statement};" for statement in catalog.statements(opened, database)))
    elif "." not in database and opened.spark.conf.get("spark.sql.catalogImplementation") == "in-memory":
        raise InputError(
            "This Spark has no metastore, so it would forget the tables at once. Add --print, or submit "
            "jobs/register_tables.py to a Spark that has one."
        )
    else:
        print(f"Registered {len(catalog.register(warehouse, database))} tables in {database}.")
