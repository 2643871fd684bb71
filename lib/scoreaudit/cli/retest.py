"""`scoreaudit retest plan` and `scoreaudit retest analyse`."""

from enum import StrEnum
from typing import Annotated

import typer

from scoreaudit.cli import app
from scoreaudit.cli.options import WarehousePath
from scoreaudit.cli.research import finished_warehouse, show

retest = typer.Typer(help="Plan a retest under controlled conditions, and analyse its scores.", no_args_is_help=True)
app.add_typer(retest, name="retest")

Year = Annotated[
    int | None, typer.Option(help="The year whose test is repeated; by default the latest.", min=1900, max=2200)
]


class Flag(StrEnum):
    ours = "ours"
    paper = "paper"


@retest.command()
def plan(
    warehouse: WarehousePath,
    budget: Annotated[int, typer.Option(help="How many room-tests can be retested.", min=4, max=1_000_000)] = 120,
    seed: Annotated[int, typer.Option(help="The same seed draws the same rooms.", min=0, max=2**31 - 1)] = 0,
    year: Year = None,
    flag: Annotated[Flag | None, typer.Option(help="What judges the answers; by default ours, if it ran.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Discard a different plan for that year.")] = False,
) -> None:
    """Draw the paper's four groups of rooms, into the table retest_plan."""
    from scoreaudit.studies.research.retest_gathering import draw_plan, save_plan
    from scoreaudit.studies.research.retests import SHARES

    with finished_warehouse(warehouse) as (store, run_id):
        rooms = draw_plan(store, budget, seed, year, flag and flag.value)
        save_plan(store, rooms, run_id, replace)
    listed = rooms.sort_values(["school_id", "classroom_id", "grade", "subject"])
    print(listed[["school_id", "classroom_id", "grade", "subject", "n_students", "group_name"]].to_string(index=False))
    groups = rooms.groupby("group_name").agg(
        rooms=("n_students", "size"), students=("n_students", "sum"), drawn_from=("n_eligible", "max")
    )
    show(f"Retest plan for {rooms.year.iloc[0]}", groups.reindex(list(SHARES), fill_value=0).rename_axis(index=None))
    print(f"\nWrote retest_plan in {store.root}. Do not tell schools or proctors which group a room is in.")


@retest.command()
def analyse(
    warehouse: WarehousePath,
    scores: Annotated[str, typer.Option(help="File with student_id, subject and retest_score.")],
    year: Year = None,
) -> None:
    """The paper's Table IV, and each room's drop against the controls."""
    from scoreaudit.studies.research.retest_gathering import analyse_retest, replace_year
    from scoreaudit.studies.research.retests import PERIODS, SHARES
    from scoreaudit.warehouse.tables.research import RETEST_GROUPS, RETEST_ROOMS

    with finished_warehouse(warehouse) as (store, run_id):
        tables, fates = analyse_retest(store, scores, year)
        replace_year(store, tables, tables[RETEST_ROOMS].year.iloc[0], run_id)
    print(f"Rows of {scores}: " + "; ".join(f"{count:,} {fate}" for fate, count in fates.items()) + ".")
    groups = tables[RETEST_GROUPS][tables[RETEST_GROUPS].subject.isna()]
    cells = groups.assign(cell=groups.apply("{0.gain:+.2f} ({0.ci_low:+.2f} to {0.ci_high:+.2f})".format, axis=1))
    table = cells.pivot(index="group_name", columns="period", values="cell").reindex(
        index=["all_rooms", *SHARES], columns=PERIODS
    )
    show("Gains, with 95% intervals (Table IV)", table.rename_axis(index=None, columns=None))
    rooms = tables[RETEST_ROOMS]
    print(f"\n{(rooms.q_value < 0.05).sum()} of {len(rooms)} rooms fell further than the controls (q < 0.05).")
    for note, count in rooms.note.value_counts().items():
        print(f"{count} rooms were not compared: {note}.")
    print(f"Wrote retest_groups and retest_rooms in {store.root}.")
