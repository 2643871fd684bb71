"""What the warehouse writes is checked by Spark's own reader of Delta, and the other way round."""

import string
from pathlib import Path

import pandas as pd
import pytest
from delta import DeltaTable
from scoreaudit.stages.publishing import CELLS, as_cells, publish
from scoreaudit.warehouse.folder import Folder
from tests.deliveries import table

from scoreaudit.errors import InputError, WarehouseBusy
from scoreaudit.spark.frames import among, spark_schema
from scoreaudit.stages import publishing
from scoreaudit.warehouse import log
from scoreaudit.warehouse.schema import TEST, TestId
from scoreaudit.warehouse.store import STAGING, Warehouse
from scoreaudit.warehouse.tables.analysis import COVERAGE, ITEM_MODELS
from scoreaudit.warehouse.tables.runs import FINDING_COUNTS
from scoreaudit.warehouse.upkeep import compact_all, vacuum_all

TESTS = [TestId(2024, 4, subject) for subject in ("007", f"é\xa0日本 {string.punctuation}", "${x}")]


@pytest.fixture
def store(spark, tmp_path):
    return Warehouse(spark, str(tmp_path / "a b%20c,{d}"))


def write(store, kind, tests, run_id, replacing=None):
    """Two rows for each test, in two tasks."""
    rows = pd.DataFrame(tests, columns=TEST)
    if kind.partitioned:
        frame = store.spark.createDataFrame(kind.conform(rows).to_pylist(), spark_schema(kind)).coalesce(1)
        store.replace(kind, frame.union(frame.repartition(2)), run_id, replacing)
    else:
        cells = store.spark.createDataFrame(as_cells({kind: rows}, run_id).to_numpy().tolist(), CELLS).coalesce(1)
        publish(store, [kind], cells.union(cells.repartition(2)), replacing)


@pytest.mark.parametrize("kind", [COVERAGE, ITEM_MODELS], ids=lambda kind: kind.name)
def test_replacing_a_test_leaves_the_others_whatever_their_names_and_after_compaction(store, kind, monkeypatch):
    monkeypatch.setattr(log, "CHECKPOINT_EVERY", 2)
    write(store, kind, TESTS, "first")
    n_files = len(store.files(kind))
    compact_all(store)
    assert len(store.files(kind)) < n_files
    write(store, kind, TESTS[1:], "overtaken", TESTS[1:])
    write(store, kind, TESTS[1:2], "second", TESTS[1:])
    vacuum_all(store, keep_old_versions=False)
    expected = 2 * [(TESTS[0].subject, "first")] + 2 * [(TESTS[1].subject, "second")]
    for rows in (store.read(kind), store.read_delta(kind)):
        assert sorted(rows.select("subject", "run_id").collect()) == expected
    assert len(list(Path(store.root).rglob("*.parquet"))) - 1 == len(store.files(kind))
    if kind.partitioned:
        assert set(store.read_files(kind).select(TEST).collect()) == set(TESTS[:2])
    many = [TestId(year, 4, "007") for year in range(1000, 2500)]
    assert store.read(kind).where(among(many)).count() == 2
    write(store, kind, TESTS[:1], "whole")
    assert store.read_delta(kind).select("run_id").collect() == 2 * [("whole",)]


def test_a_task_with_many_rows_writes_several_files(monkeypatch):
    monkeypatch.setattr(publishing, "MOST_BYTES_HELD", 1)
    rows = COVERAGE.conform(pd.DataFrame(TESTS))
    assert len(list(publishing._as_files([(COVERAGE.name, rows)] * 3))) == 3


def test_a_long_history_is_read_from_its_checkpoint(spark, tmp_path):
    store = Warehouse(spark, str(tmp_path))
    for number in range(23):
        store.store(FINDING_COUNTS, [{"n": number}], "run")
    entries = tmp_path / FINDING_COUNTS.name / "_delta_log"
    assert len(list(entries.glob("*.checkpoint.parquet"))) == 2
    assert spark.read.format("delta").option("versionAsOf", 12).load(store.path(FINDING_COUNTS)).first().n == 12
    for early in sorted(entries.glob("*.json"))[:15]:  # as Delta's clean-up of old entries would
        early.unlink()
    later = Warehouse(spark, str(tmp_path))
    assert [row["n"] for row in later.records(FINDING_COUNTS)] == [22]
    later.store(FINDING_COUNTS, [{"n": 23}], "run")
    assert [row["n"] for row in store.records(FINDING_COUNTS)] == list(table(tmp_path, FINDING_COUNTS.name).n) == [23]


def test_a_table_that_spark_wrote_in_another_shape_takes_the_current_one(store):
    store.spark.createDataFrame(TESTS, "year int, grade int, subject string").write.format("delta").save(
        store.path(ITEM_MODELS)
    )
    assert store.read(ITEM_MODELS, TESTS[:1]).select("subject", "model").collect() == [("007", None)]
    write(store, ITEM_MODELS, TESTS[:1], "first")
    write(store, ITEM_MODELS, TESTS[1:2], "second", TESTS[1:2])
    assert sorted(store.read_delta(ITEM_MODELS).select("run_id").collect()) == 2 * [("first",)] + 2 * [("second",)]


def test_a_commit_never_overwrites_that_of_another_program(store, monkeypatch):
    store.store(FINDING_COUNTS, [{"n": 1}], "run")
    write_whole = Folder.write_whole

    def just_too_late(*arguments):
        DeltaTable.forPath(store.spark, store.path(FINDING_COUNTS)).update(set={"n": "2"})
        return write_whole(*arguments)

    monkeypatch.setattr(Folder, "write_whole", just_too_late)
    with pytest.raises(WarehouseBusy, match="another program is writing"):
        store.store(FINDING_COUNTS, [{"n": 3}], "run")
    assert [row["n"] for row in store.records(FINDING_COUNTS)] == [2]


def test_a_table_with_deletion_vectors_is_refused(spark, tmp_path):
    store = Warehouse(spark, str(tmp_path))
    store.store(FINDING_COUNTS, [{"n": 1}], "run")
    spark.sql(
        f"ALTER TABLE delta.`{store.path(FINDING_COUNTS)}` SET TBLPROPERTIES (delta.enableDeletionVectors = true)"
    )
    with pytest.raises(InputError, match="features of Delta"):
        store.read(FINDING_COUNTS)


def test_vacuum_deletes_what_a_killed_write_left(store):
    write(store, ITEM_MODELS, TESTS[:1], "first")
    left = [Path(store.root, folder, "part.parquet") for folder in (f"{STAGING}/a", "item_models/b/_temporary/0")]
    for path in left:
        path.parent.mkdir(parents=True)
        path.touch()
    vacuum_all(store, keep_old_versions=True)
    assert not any(path.exists() for path in left)
    assert store.read(ITEM_MODELS).count() == 2
