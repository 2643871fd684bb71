"""`scoreaudit validate`."""

from typing import TYPE_CHECKING, Annotated

import typer

from scoreaudit.cli import app
from scoreaudit.cli.options import WarehousePath
from scoreaudit.cli.research import finished_warehouse

if TYPE_CHECKING:
    import pandas as pd


@app.command()
def validate(
    warehouse: WarehousePath,
    rooms: Annotated[int, typer.Option(help="Rooms to plant with each scenario.", min=1, max=100_000)] = 100,
    year: Annotated[int | None, typer.Option(help="Only this year's tests.")] = None,
    grade: Annotated[int | None, typer.Option(help="Only this grade's tests.")] = None,
    subject: Annotated[str | None, typer.Option(help="Only this subject's tests.")] = None,
) -> None:
    """Measure each detector's catch and false-alarm rates on your own data. The findings are not touched."""
    from scoreaudit.pipeline.steps import finished_steps
    from scoreaudit.studies.validation.rates import alarm_rates
    from scoreaudit.warehouse.tables.analysis import SHEETS
    from scoreaudit.warehouse.tables.validation import VALIDATION

    with finished_warehouse(warehouse) as (store, run_id):
        steps = finished_steps(store, lambda test: test.matches(year, grade, subject))
        store.store(VALIDATION, rates := alarm_rates(steps.read(SHEETS), steps.scope, rooms), run_id)
    print(side_by_side(rates))
    print(f"\nWrote validation in {store.root}, with intervals and the rates by size, achievement and covariate.")


def side_by_side(rates: "pd.DataFrame") -> str:
    from scoreaudit.studies.simulate.planting import SCENARIOS
    from scoreaudit.studies.validation.altered import PLANTED

    overall = rates[rates.breakdown == "all"]
    percent = 100 * overall.pivot(index="condition", columns="rule", values="rate")
    percent.loc["mean of the cheats"] = percent.reindex(list(SCENARIOS)).mean()
    order = ["as_delivered", "shuffled", *SCENARIOS, "mean of the cheats", *PLANTED[len(SCENARIOS) :]]
    table = percent.reindex(order).rename_axis(index=None, columns=None)
    return (
        "Percent of rooms with an alarm. Shuffled rooms and good teachers are honest, so theirs are false alarms.\n"
        "Planted rooms keep whatever was really in them: compare each with `as_delivered`. A dash is not judged.\n\n"
        + table.to_string(na_rep="-", float_format="{:.2f}".format)
    )
