"""Draw rooms for a retest from the warehouse, and set the retest's scores against it."""

from collections.abc import Mapping

import pandas as pd
from pyspark.sql import functions as F

from scoreaudit.errors import InputError
from scoreaudit.pipeline.steps import finished_steps
from scoreaudit.spark.frames import collect
from scoreaudit.stages.cells import Cell, Group, for_each
from scoreaudit.stages.sheets import sheet_of
from scoreaudit.studies.research.files import read_retests
from scoreaudit.studies.research.retest_scores import MATCH_ON, planned_students, with_retests
from scoreaudit.studies.research.retests import KEYS, plan_retest, retest_groups, retest_rooms
from scoreaudit.warehouse.packing import unpack_rows
from scoreaudit.warehouse.schema import TEST, Table
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.analysis import SHEETS
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_FINDINGS, CLASSROOM_MEASURES
from scoreaudit.warehouse.tables.research import RETEST_GROUPS, RETEST_PLAN, RETEST_ROOMS


def draw_plan(warehouse: Warehouse, budget: int, seed: int, year: int | None, flag: str | None) -> pd.DataFrame:
    """Rows of `retest_plan` for a year, by default the latest. `flag` defaults to ours where it has judged rooms."""
    findings = warehouse.read(CLASSROOM_FINDINGS)
    year = findings.agg(F.max("year")).collect()[0][0] if year is None else year
    gains = warehouse.read(CLASSROOM_MEASURES).where(F.col("gain").isNotNull() & (F.col("year") == year))
    judged = findings.select(*KEYS, "status", "p_value", "n_students")
    rooms: pd.DataFrame = gains.select(*KEYS, "gain", "answers_rank").join(judged, KEYS, "inner").toPandas()
    flag = flag or ("ours" if rooms.p_value.notna().any() else "paper")
    if rooms["p_value" if flag == "ours" else "answers_rank"].isna().all():
        raise InputError(
            f"{warehouse.root}: no room of {year} has both a gain and judged answers. Run with that year's answers, "
            "the scores of the year before, and the detectors `paper` and `tampering`."
        )
    return plan_retest(rooms, budget, seed, flag)


def analyse_retest(
    warehouse: Warehouse, path: str, year: int | None
) -> tuple[dict[Table, pd.DataFrame], dict[str, int]]:
    """A year's rows of `retest_groups` and `retest_rooms`, and what became of the file's rows."""
    (plans,) = collect(warehouse.read(RETEST_PLAN))
    plan = plans[plans.year == (plans.year.max() if year is None else year)].sort_values(KEYS)
    if plan.empty:
        raise InputError(
            f"{warehouse.root}: there is no plan{f' for {year}' if year else ''}. Use `scoreaudit retest plan`."
        )
    retests = read_retests(warehouse.spark, path)
    steps = finished_steps(warehouse, set(plan[TEST].itertuples(index=False, name=None)).__contains__)

    def planned(group: Group) -> list[Cell]:
        return [Cell(group.test, None, "", planned_students(sheet_of(group), plan))]

    cells, all_rooms = collect(
        for_each(steps.scope.by_test(steps.read(SHEETS)), planned), steps.read(CLASSROOM_MEASURES).select(*KEYS, "gain")
    )
    students = pd.concat([unpack_rows(packed).to_pandas() for packed in cells["rows"]], ignore_index=True)
    students, fates = with_retests(students.sort_values(MATCH_ON), retests, path)
    groups = retest_groups(plan, students, all_rooms.sort_values(KEYS))
    return {RETEST_GROUPS: groups, RETEST_ROOMS: retest_rooms(plan, students)}, fates


def save_plan(warehouse: Warehouse, plan: pd.DataFrame, run_id: str, replace: bool) -> None:
    year, (stored,) = plan.year.iloc[0], collect(warehouse.read(RETEST_PLAN))
    old, new = (
        set(rows.loc[rows.year == year, [*KEYS, "group_name"]].itertuples(index=False)) for rows in (stored, plan)
    )
    if old and old != new:
        if not replace:
            raise InputError(
                f"{warehouse.root}: {year} has another plan, which may be in use. Add --replace to discard it."
            )
        replace_year(warehouse, dict.fromkeys([RETEST_GROUPS, RETEST_ROOMS], pd.DataFrame()), year, run_id)
    replace_year(warehouse, {RETEST_PLAN: plan}, year, run_id)


def replace_year(warehouse: Warehouse, tables: Mapping[Table, pd.DataFrame], year: int, run_id: str) -> None:
    """Other years' retests stay, with the run that each was worked out from."""
    for table, rows in tables.items():
        warehouse.replace(table, warehouse.frame(table, rows), run_id, f"year = {year}")
