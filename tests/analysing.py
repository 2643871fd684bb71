"""The product's own stages on clean pandas frames, for tests and studies. They skip ingest, and save no table."""

import weakref

from scoreaudit.detectors.pooled.registry import POOLED_TABLES
from scoreaudit.pipeline.analysis import PER_TEST_STAGES
from scoreaudit.pipeline.steps import Steps
from scoreaudit.settings import Settings
from scoreaudit.spark.frames import sql_columns
from scoreaudit.spark.session import get_spark
from scoreaudit.stages.cells import Group
from scoreaudit.stages.scope import Scope
from scoreaudit.stages.sheets import sheet_of
from scoreaudit.studies.validation.rates import alarm_rates
from scoreaudit.warehouse.schema import ROOM, TEST, TestId
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables import all_tables
from scoreaudit.warehouse.tables.analysis import SHEETS
from scoreaudit.warehouse.tables.inputs import ITEMS, RESPONSES
from scoreaudit.warehouse.unsaved import Unsaved


def standard_items(keys):
    """Clean keys, one row per test or per item, as rows of `items`."""
    keys = keys.assign(form=keys.get("form", ""))
    if "position" not in keys and "item_id" not in keys:
        keys = keys.assign(key=keys.key.map(list)).explode("key", ignore_index=True)
        keys["position"] = keys.groupby([*TEST, "form"]).cumcount() + 1
    defaults = {"status": "scored", "compromised": False}
    defaults |= {"item_id": keys.form + ":" + keys.position.astype(str)} if "position" in keys else {}
    keys = keys.assign(**{name: value for name, value in defaults.items() if name not in keys})
    return ITEMS.conform(keys.astype({"compromised": bool})).to_pandas()


def steps_on(responses, keys, settings=None, tests=None):
    """responses: clean rows in the default layout. tests: picks those to analyse."""
    responses = responses.assign(**{name: responses.get(name, "") for name in ("classroom_id", "form")})
    responses = responses.astype({name: "string" for name in ("sex", "race", "free_lunch") if name in responses})
    spark = get_spark(small=len(responses) < 300_000)
    unsaved = Unsaved(Warehouse(spark, "unsaved"), ())
    for table, rows in ((RESPONSES, responses), (ITEMS, None if keys is None else standard_items(keys))):
        if rows is not None:
            conformed = table.conform(rows.filter(table.names))
            unsaved.replace(table, spark.createDataFrame(conformed, sql_columns(table.arrow_schema)).coalesce(2))
    sizes = {
        TestId(int(year), int(grade), name): n for (year, grade, name), n in responses.groupby(TEST).size().items()
    }
    return Steps(unsaved, Scope(settings or Settings(), sizes, tests and list(filter(tests, sizes))), "run-1")


def sheets_of(responses, keys, settings=None):
    steps = steps_on(responses, keys, settings)
    steps.sheets()
    groups = [Group(cells) for _, cells in steps.read(SHEETS).toPandas().groupby(TEST)]
    return {group.test: sheet_of(group) for group in groups}


def rates_of(responses, keys, settings, rooms_per_scenario, tests=None):
    """The rows of `validation`."""
    steps = steps_on(responses, keys, settings, tests)
    steps.sheets()
    return alarm_rates(steps.read(SHEETS), steps.scope, rooms_per_scenario)


class Tables(dict):
    """Each is fetched when it is first asked for."""

    def __init__(self, steps):
        self.steps = steps
        weakref.finalize(self, steps.warehouse.__enter__().__exit__).atexit = False
        for stage in PER_TEST_STAGES:
            getattr(steps, stage)()

    def __missing__(self, name):
        table, unsaved = all_tables()[name], self.steps.warehouse
        if name in POOLED_TABLES and table not in unsaved.written:
            self.steps.summaries()
        rows = unsaved.read(table).drop("run_id").toArrow().to_pandas()
        self[name] = rows.sort_values([key for key in (*TEST, *ROOM) if key in rows], kind="stable", ignore_index=True)
        return self[name]


def analyse(responses, keys, settings=None, tests=None):
    return Tables(steps_on(responses, keys, settings, tests))
