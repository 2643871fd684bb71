import pandas as pd
from tests.pooling import group_findings

from scoreaudit.detectors.pooled.registry import NEEDED_COLUMNS, POOLED_TABLES
from scoreaudit.pipeline.steps import Steps, sizes_on_file
from scoreaudit.settings import Settings
from scoreaudit.stages import summaries
from scoreaudit.stages.scope import Scope
from scoreaudit.warehouse.comparing import differences
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_FINDINGS
from scoreaudit.warehouse.tables.groups import SCHOOL_FINDINGS, TEACHER_FINDINGS
from scoreaudit.warehouse.tables.research import PREVALENCE
from scoreaudit.warehouse.tables.runs import FINDING_HISTORY
from scoreaudit.warehouse.tables.signals import CHANGE_ROOMS, GAIN_ROOMS, PARTICIPATION
from scoreaudit.warehouse.tables.students import PERSON_FIT, PREKNOWLEDGE, TIMING
from scoreaudit.warehouse.unsaved import Unsaved


def test_a_run_publishes_every_signal_and_the_groups(warehouse):
    for table in (CHANGE_ROOMS, GAIN_ROOMS, PARTICIPATION, PERSON_FIT, PREKNOWLEDGE, TIMING):
        assert warehouse.read(table).first(), table.name
    expected = group_findings(warehouse.read(CLASSROOM_FINDINGS).toPandas(), Settings())[TEACHER_FINDINGS]
    stored = warehouse.read(TEACHER_FINDINGS).toPandas().sort_values(["school_id", "teacher_id"], ignore_index=True)
    expected = TEACHER_FINDINGS.conform(expected).to_pandas()
    pd.testing.assert_frame_equal(stored.drop(columns="run_id"), expected, check_dtype=False)


def test_an_empty_warehouse_gets_empty_tables(spark):
    with Unsaved(Warehouse(spark, "nothing"), ()) as store:
        Steps(store, Scope(Settings(), {}), "first").summaries()
        assert store.exists(SCHOOL_FINDINGS)
        assert store.read(SCHOOL_FINDINGS).isEmpty()
        assert store.read(PREVALENCE).where("note IS NOT NULL AND estimate IS NULL").count() == 29


def test_pooled_results_do_not_depend_on_how_the_schools_are_bundled(warehouse, monkeypatch):
    monkeypatch.setattr(summaries, "FEWEST_BUNDLES", 7)
    with Unsaved(warehouse, set(NEEDED_COLUMNS) - {FINDING_HISTORY}) as again:
        Steps(again, Scope(Settings(), sizes_on_file(warehouse)), "again").summaries()
        assert differences(warehouse, again, list(POOLED_TABLES.values()), tolerance=1e-7) == []
