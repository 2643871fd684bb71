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
    rooms: Annotated[
        int,
        typer.Option(help="Rooms or sessions for each fixed scenario; other kinds get a quarter.", min=1, max=100_000),
    ] = 100,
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
    print(
        f"\nWrote validation in {store.root}, with intervals, every kind, and rates by size, achievement and covariate."
    )


def side_by_side(rates: "pd.DataFrame") -> str:
    from scoreaudit.studies.validation.alarms import SESSION_ALARMS

    overall = rates[rates.breakdown == "all"]
    of_sessions = overall.rule.isin(SESSION_ALARMS)
    texts = [
        describe(100 * rows.pivot(index="condition", columns="rule", values="rate"))
        for describe, rows in ((_rooms, overall[~of_sessions]), (_sessions, overall[of_sessions]))
        if len(rows)
    ]
    return "\n\n".join(texts) or "No room or session could be judged, so there is no rate. `coverage` says why."


def _as_text(percent: "pd.DataFrame") -> str:
    return str(percent.rename_axis(index=None, columns=None).to_string(na_rep="-", float_format="{:.2f}".format))


def _sessions(percent: "pd.DataFrame") -> str:
    from scoreaudit.studies.validation.altered_sessions import BESIDE, COACHED, OPEN_ITEMS

    return (
        f"Percent of sessions with an alarm. `shuffled` ones are honest, and `{BESIDE}` are the other sessions of\n"
        "coached students, so theirs are false alarms.\n\n"
        + _as_text(percent.reindex(["as_delivered", COACHED, OPEN_ITEMS, "shuffled", BESIDE]))
    )


def _rooms(percent: "pd.DataFrame") -> str:
    from scoreaudit.studies.simulate.kinds import ALL_CHEATS, ALL_UNUSUAL, EARLY_TOPIC, SHARED_LEAK
    from scoreaudit.studies.simulate.planting import SCENARIOS
    from scoreaudit.studies.validation.one_student import ONE_STUDENT

    others, unusual = percent.reindex(list(ALL_CHEATS)), percent.reindex(list(ALL_UNUSUAL))
    summaries = {
        "mean of the cheats": percent.reindex(list(SCENARIOS)).mean(),
        f"mean of {len(others)} other cheats": others.mean(),
        "lowest of those cheats": others.min(),
    }
    honest = {f"mean of {len(unusual)} unusual kinds": unusual.mean(), "highest of those kinds": unusual.max()}
    for name, row in (summaries | honest).items():
        percent.loc[name] = row
    cheating = [*SCENARIOS, *summaries, SHARED_LEAK, "copier", *ONE_STUDENT]
    table = percent.reindex(["as_delivered", *cheating, "shuffled", "good_teacher", EARLY_TOPIC, *honest])
    return (
        "Percent of rooms with an alarm. From `shuffled` down the rooms are honest, so theirs are false alarms.\n"
        "Planted rooms keep whatever was really in them: compare each with `as_delivered`. A dash is not judged.\n\n"
        + _as_text(table.dropna(how="all"))
    )
