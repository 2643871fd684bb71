"""`scoreaudit research`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from scoreaudit.cli import app
from scoreaudit.cli.options import WarehousePath

if TYPE_CHECKING:
    import pandas as pd

    from scoreaudit.warehouse.store import Warehouse


class Flags(StrEnum):
    ours = "ours"
    paper = "paper"
    both = "both"


@contextmanager
def finished_warehouse(root: str) -> Iterator[tuple["Warehouse", str]]:
    """The warehouse, locked, and the id of its last run, which the tables worked out from it then carry."""
    from scoreaudit.spark.properties import with_properties
    from scoreaudit.warehouse.lock import Lock
    from scoreaudit.warehouse.opening import open_warehouse
    from scoreaudit.warehouse.runs import finished_run

    store = open_warehouse(root)
    with with_properties(store.spark), Lock(store) as lock:
        yield lock.warehouse, finished_run(store)["run_id"]


def show(title: str, rows: "pd.DataFrame") -> None:
    print(f"\n{title}\n{rows.to_string(na_rep='', float_format='{:.4f}'.format)}")


def _show_models(title: str, rows: "pd.DataFrame") -> None:
    for outcome, models in rows.groupby("outcome", sort=False):
        models = models.reindex(columns=[*{*models, "estimate", "std_error"}])
        cells = models.estimate.map("{:.4f}".format) + models.std_error.map(" ({:.4f})".format)
        table = models.assign(cell=cells.where(models.estimate.notna(), "-"))
        table = table.pivot(index="term", columns="model", values="cell").reindex(models.term.unique())
        table.loc["room-tests"] = models.groupby("model").n_rooms.first().map("{:,}".format)
        show(f"{title}, outcome `{outcome}` (standard errors in brackets)", table.rename_axis(index=None))
    for note, terms in rows.groupby("note", sort=False).term.unique().items():
        print(f"{title}: {', '.join(terms)}: {note}.", file=sys.stderr)


@app.command()
def research(
    warehouse: WarehousePath,
    variables: Annotated[
        list[str] | None, typer.Option(help="File of room, school or policy variables; repeatable.")
    ] = None,
    formula: Annotated[
        list[str] | None,
        typer.Option(help="A model of Table V, such as 'probation * prior_achievement | year'; repeatable."),
    ] = None,
    flag: Annotated[Flags, typer.Option(help="Whose flag the regressions explain.")] = Flags.both,
    cluster: Annotated[str, typer.Option(help="Table V's clusters, such as school_id^year.")] = "school_id",
) -> None:
    """Summary statistics, patterns and incentives: the paper's Tables I, III and V for your state."""
    from scoreaudit.studies.research.formulas import parse_combination, parse_formula
    from scoreaudit.studies.research.gathering import research_tables
    from scoreaudit.warehouse.tables.research import INCENTIVES, PATTERNS, SUMMARY_STATISTICS

    formulas, clusters = [parse_formula(text) for text in formula or []], parse_combination(cluster, "--cluster")
    with finished_warehouse(warehouse) as (store, run_id):
        tables = research_tables(store, flag.value, variables or [], formulas, clusters)
        for table, rows in tables.items():
            store.store(table, rows, run_id)
    summary = tables[SUMMARY_STATISTICS].set_index("variable").drop(columns="position")
    show("Summary statistics (Table I)", summary.rename_axis(index=None))
    _show_models("Patterns (Table III)", tables[PATTERNS])
    _show_models("Incentives (Table V)", tables[INCENTIVES])
    if left_out := tables[INCENTIVES].n_left_out.max():
        lacking = summary.index[summary.n_rooms < summary.n_rooms.max()]
        named = [name for name in lacking if tables[INCENTIVES].formula.str.contains(name.split("=")[0]).any()]
        print(
            f"Incentives (Table V): up to {left_out:,} room-tests are left out for a missing value "
            f"of {', '.join(named) or 'an id'}.",
            file=sys.stderr,
        )
    print(f"\nWrote {', '.join(table.name for table in tables)} in {store.root}.")
