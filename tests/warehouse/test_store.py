"""Tables keep working whatever they hold, and whatever other programs do to them."""

import string
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from tests.deliveries import table

from scoreaudit.spark.properties import with_properties
from scoreaudit.warehouse.schema import TEST, TestId, among
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.analysis import COVERAGE, STUDENT_SCORES
from scoreaudit.warehouse.upkeep import compact, vacuum

TESTS = [TestId(2024, 4, subject) for subject in ("007", f"é\xa0日本 {string.punctuation}", "${x}")]


@pytest.fixture
def store(spark, tmp_path):
    return Warehouse(spark, str(tmp_path / "a b%20c,{d}`é"))


def write(store, kind, tests, run_id, replacing=None):
    """Two rows for each test, in two tasks."""
    rows = store.frame(kind, pd.DataFrame(tests, columns=TEST))
    store.replace(kind, rows.union(rows.repartition(2)), run_id, replacing and among(replacing))


def subjects_and_runs(store, kind):
    return sorted(store.read(kind).select("subject", "run_id").collect())


@pytest.mark.parametrize("kind", [COVERAGE, STUDENT_SCORES], ids=lambda kind: kind.name)
def test_replacing_a_test_leaves_the_others_whatever_their_names_and_after_compaction(store, kind):
    write(store, kind, TESTS, "first")
    compact(store, [kind])
    write(store, kind, TESTS[1:2], "second", TESTS[1:])
    vacuum(store, [kind], keep_old_versions=False)
    assert subjects_and_runs(store, kind) == 2 * [(TESTS[0].subject, "first")] + 2 * [(TESTS[1].subject, "second")]
    assert len(list(Path(store.root).rglob("*.parquet"))) == store.detail(kind).numFiles
    assert store.read(kind, [TestId(year, 4, "007") for year in range(1000, 2500)]).count() == 2
    with with_properties(store.spark, {"spark.sql.sources.partitionOverwriteMode": "dynamic"}):
        write(store, kind, TESTS[:1], "whole")
    assert subjects_and_runs(store, kind) == 2 * [("007", "whole")]


def test_comments_constraints_columns_and_checkpoints_of_another_program_stand(spark, tmp_path):
    store = Warehouse(spark, str(tmp_path))
    write(store, COVERAGE, TESTS, "first")
    with with_properties(spark, {"spark.databricks.delta.checkpoint.partSize": "1"}):
        for change in (
            "ALTER COLUMN reason COMMENT 'ours'",
            "ADD COLUMN seen_by STRING",
            "ADD CONSTRAINT recent CHECK (year > 2000)",
            "SET TBLPROPERTIES (delta.checkpointInterval = 4)",
        ):
            store.alter(COVERAGE, f"ALTER TABLE {{}} {change}")
    assert len(list(tmp_path.glob("coverage/_delta_log/*.checkpoint.*.*.parquet"))) > 1
    write(store, COVERAGE, TESTS[:1], "second")
    with pytest.raises(Exception, match="CHECK constraint recent"):
        write(store, COVERAGE, [TestId(1999, 4, "math")], "third")
    assert subjects_and_runs(store, COVERAGE) == 2 * [("007", "second")]
    stored = spark.read.load(store.path(COVERAGE), "delta").schema
    assert stored["reason"].metadata["comment"] == "ours"
    assert stored.names[-1] == "seen_by"


def test_rows_under_a_deletion_vector_are_not_read_and_erasure_takes_them_out_of_the_files(spark, tmp_path):
    store = Warehouse(spark, str(tmp_path))
    write(store, COVERAGE, TESTS, "first")
    store.alter(COVERAGE, "ALTER TABLE {} SET TBLPROPERTIES (delta.enableDeletionVectors = true)")
    store.clear(COVERAGE, among(TESTS[1:]))
    assert list(tmp_path.rglob("deletion_vector*"))
    assert subjects_and_runs(store, COVERAGE) == 2 * [("007", "first")]
    vacuum(store, [COVERAGE], keep_old_versions=False)
    files = tmp_path.glob("coverage/*.parquet")
    assert {subject for path in files for subject in pq.read_table(path)["subject"].to_pylist()} == {"007"}


def test_a_flipped_bit_stops_a_command_even_in_a_session_that_ignores_damage(spark, tmp_path):
    store = Warehouse(spark, str(tmp_path))
    store.store(STUDENT_SCORES, [TESTS[0]._asdict() | {"score": 0.48}], "first")
    [path] = tmp_path.rglob("*.parquet")
    page = pq.read_metadata(path).row_group(0).column(3)
    content = bytearray(path.read_bytes())
    assert page.path_in_schema == "score"
    content[page.data_page_offset + page.total_compressed_size - 1] ^= 1
    path.write_bytes(content)
    path.with_name(f".{path.name}.crc").unlink(missing_ok=True)  # only a local disk has these
    careless = {"spark.sql.files.ignoreCorruptFiles": "true", "parquet.page.verify-checksum.enabled": "false"}
    with with_properties(spark, careless):
        assert store.read(STUDENT_SCORES).first().score != 0.48
        with with_properties(spark), pytest.raises(Exception, match="CRC checksum verification failed"):
            store.read(STUDENT_SCORES).collect()


def test_clearing_nothing_writes_nothing_and_pinned_rows_stay(spark, tmp_path):
    store = Warehouse(spark, str(tmp_path))
    write(store, COVERAGE, TESTS[:1], "first")
    store.clear(COVERAGE, among(TESTS[1:]))
    assert len(list(tmp_path.glob("coverage/_delta_log/*.json"))) == 1
    pinned = store.read(COVERAGE, pinned=True)
    store.clear(COVERAGE)
    assert (pinned.count(), len(table(tmp_path, "coverage"))) == (2, 0)
