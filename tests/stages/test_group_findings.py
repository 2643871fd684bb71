import pandas as pd

from scoreaudit.detectors.pooled.groups import group_findings
from scoreaudit.settings import Settings
from scoreaudit.stages.pooling import write_pooled
from scoreaudit.stages.summaries import summaries
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_FINDINGS
from scoreaudit.warehouse.tables.groups import SCHOOL_FINDINGS, TEACHER_FINDINGS
from scoreaudit.warehouse.tables.signals import CHANGE_ROOMS, GAIN_ROOMS, PARTICIPATION
from scoreaudit.warehouse.tables.students import PERSON_FIT, PREKNOWLEDGE, TIMING


def test_a_run_publishes_every_signal_and_the_groups(warehouse):
    for table in (CHANGE_ROOMS, GAIN_ROOMS, PARTICIPATION, PERSON_FIT, PREKNOWLEDGE, TIMING):
        assert warehouse.read(table).first(), table.name
    expected = group_findings(warehouse.read(CLASSROOM_FINDINGS).toPandas(), Settings())[TEACHER_FINDINGS]
    stored = warehouse.read(TEACHER_FINDINGS).toPandas().sort_values(["school_id", "teacher_id"], ignore_index=True)
    expected = TEACHER_FINDINGS.conform(expected).to_pandas()
    pd.testing.assert_frame_equal(stored.drop(columns="run_id"), expected, check_dtype=False)


def test_an_empty_warehouse_gets_empty_tables(spark, tmp_path):
    store = Warehouse(spark, str(tmp_path))
    write_pooled(store, summaries(Settings(detectors="paper")), "first")
    assert store.exists(SCHOOL_FINDINGS)
    assert store.read(SCHOOL_FINDINGS).isEmpty()
