import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from pyspark.sql.functions import expr
from tests.deliveries import Inbox, table, versions

import scoreaudit
from scoreaudit.errors import InputError
from scoreaudit.pipeline import run_stage
from scoreaudit.pipeline.summary import describe_tests
from scoreaudit.spark.properties import with_properties
from scoreaudit.stages.scope import deal
from scoreaudit.warehouse.catalog import query
from scoreaudit.warehouse.schema import ROOM, TEST, TestId
from scoreaudit.warehouse.tables import all_tables
from scoreaudit.warehouse.tables.analysis import ITEM_MODELS
from scoreaudit.warehouse.tables.runs import RUNS
from scoreaudit.warehouse.unsaved import Unsaved


def inputs_of(warehouse):
    return Path(warehouse.root).with_name("responses.parquet"), Path(warehouse.root).with_name("keys.csv")


def test_the_staged_tables_answer_plain_sql(warehouse, state):
    rows = state.responses.set_index(["year", "grade", "student_id"]).sort_index().scale_score.astype(float)
    z = {test: (rows[test] - rows[test].mean()) / rows[test].std() for test in [(2022, 3), (2023, 4), (2024, 5)]}
    scores = query(warehouse, "SELECT * FROM student_scores WHERE year = 2023 AND grade = 4").toPandas()
    for column, expected in zip(("prior_score", "score", "next_score"), z.values(), strict=True):
        np.testing.assert_allclose(scores[column], expected.reindex(scores.student_id))
    same = "SELECT count(*) FROM room_statistics JOIN classroom_measures USING (year, grade, school_id, m4)"
    assert query(warehouse, same).first()[0] == len(table(warehouse.root, "classroom_measures")) > 0
    slopes = query(
        warehouse,
        "SELECT numbers FROM (SELECT year, grade, inline(parameters) FROM item_models) "
        "WHERE year = 2023 AND grade = 4 AND name = 'model.binary.slope'",
    )
    listed = table(warehouse.root, "item_parameters").query("year == 2023 and grade == 4")
    assert sorted(slopes.first().numbers) == sorted(listed.slope)


def test_a_fit_that_has_not_converged_is_warned_of(warehouse):
    with Unsaved(warehouse, set(all_tables().values()) - {ITEM_MODELS}) as altered:
        altered.replace(ITEM_MODELS, warehouse.read(ITEM_MODELS).withColumn("converged", expr("model != 'ability'")))
        warned = [line for line in describe_tests(altered, {}, []).warnings if "had not converged" in line]
    assert len(warned) == len(table(warehouse.root, "loaded_tests"))
    assert warned[0].startswith("2022 grade 3 math: the model `ability` had not converged after")
    assert not any("converged" in line for line in describe_tests(warehouse, {}, []).warnings)


def test_the_run_is_recorded_and_its_summary_counts_the_tables(warehouse, state):
    [run] = table(warehouse.root, "runs").to_dict("records")
    summary, findings = json.loads(run["summary"]), table(warehouse.root, "classroom_findings")
    assert (run["status"], run["version"]) == ("finished", scoreaudit.__version__)
    assert run["started_at"] < run["finished_at"]
    assert run["rows_read"] == run["rows_used"] == len(state.responses)
    assert sorted(len(file["fingerprint"]) for file in run["inputs"]) == [64, 64]
    assert len(findings) == state.responses.groupby(TEST + ROOM).ngroups
    assert set(findings.run_id) == {run["run_id"]}
    assert summary["findings"]["rooms_flagged"] == (findings.status == "flagged").sum() > 0
    assert summary["findings"]["pairs_flagged"] == table(warehouse.root, "copying_pairs").flagged.sum() / 2 > 0
    assert summary["changes"] == {"new": summary["findings"]["rooms_flagged"] + summary["findings"]["pairs_flagged"]}


def test_a_night_with_no_change_only_records_itself(warehouse, warehouse_copy):
    before = versions(warehouse_copy.root)
    summary = scoreaudit.run(*inputs_of(warehouse), warehouse_copy.root)
    assert (summary.tests_analysed, summary.changes, summary.files) == (0, {}, {"unchanged": 2})
    assert summary.findings.rooms_flagged > 0
    after = versions(warehouse_copy.root)
    assert {name for name in after if after[name] != before[name]} == {"runs", "finding_changes"}
    assert table(warehouse_copy.root, "finding_changes").empty


def test_bad_input_writes_nothing(warehouse, warehouse_copy, tmp_path):
    (tmp_path / "bad.csv").write_text("year,grade\n2024,4\n")
    before = versions(warehouse_copy.root)
    for root in (tmp_path / "new", warehouse_copy.root):
        with pytest.raises(InputError, match=r"bad\.csv"):
            scoreaudit.run(tmp_path / "bad.csv", inputs_of(warehouse)[1], root)
    with pytest.raises(InputError, match="holds no such file"):
        scoreaudit.withdraw(tmp_path / "bad.csv", warehouse_copy.root)
    with pytest.raises(InputError, match="`ingest` has to run before `models`"):
        run_stage("models", warehouse_copy.root)
    assert not (tmp_path / "new").exists()
    assert versions(warehouse_copy.root) == before


def test_a_folder_of_other_data_is_not_overwritten(warehouse, tmp_path):
    (tmp_path / "responses").mkdir()
    shutil.copy(inputs_of(warehouse)[0], tmp_path / "responses")
    with pytest.raises(InputError, match="would overwrite 'responses'"):
        scoreaudit.run(tmp_path / "responses", inputs_of(warehouse)[1], tmp_path)


@pytest.mark.slow
def test_a_warehouse_may_be_a_schema_and_paths_follow_python_s_folder(spark, tmp_path, monkeypatch):
    inbox = Inbox(tmp_path / "inbox")
    files = [f"inbox/{inbox.deliver(name).name}" for name in ("2022_west", "2023_west")]
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="no such schema"):
        scoreaudit.run(files, "inbox/keys.csv", "schema:own")
    spark.sql(f"CREATE SCHEMA own LOCATION '{tmp_path}/own'")
    try:
        scoreaudit.run(files, "inbox/keys.csv", "schema:own", scoreaudit.Settings(detectors="paper"))
        spark.sql("ALTER TABLE own.classroom_findings ALTER COLUMN status COMMENT 'ours'")
        summary = scoreaudit.withdraw(files[0], "schema:own")
        kept = inbox.rows["2023_west"]
        assert 0 < summary.tests_analysed <= summary.tests_on_file
        assert scoreaudit.read_table("schema:own", "responses").count() == len(kept)
        assert spark.table("own.classroom_findings").count() == kept.groupby(TEST + ROOM).ngroups
        assert spark.table("own.classroom_findings").schema["status"].metadata["comment"] == "ours"
        assert spark.table("own.runs").count() == len(scoreaudit.read_table("own", "runs").collect()) == 2
    finally:
        spark.sql("DROP SCHEMA own CASCADE")


def test_a_newer_format_is_refused(warehouse, warehouse_copy):
    warehouse_copy.store(RUNS, [run | {"format": 99} for run in warehouse_copy.records(RUNS)])
    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        scoreaudit.run(*inputs_of(warehouse), warehouse_copy.root)


@pytest.mark.parametrize("cluster_s_own", [{}, {"spark.sql.shuffle.partitions": "7"}])
def test_costly_tests_go_to_different_tasks(spark, cluster_s_own):
    with with_properties(spark, cluster_s_own):
        n_tasks = int(spark.conf.get("spark.sql.shuffle.partitions"))
        rows = spark.range(n_tasks).selectExpr("int(2000 + id) AS year", "4 AS grade", "'math' AS subject")
        dealt = deal(rows, {(TestId(2000 + number, 4, "math"), 0): 1000 for number in range(n_tasks)})
        assert spark.conf.get("spark.sql.adaptive.enabled") == "true"
        assert len(set(dealt.selectExpr("spark_partition_id()").collect())) == n_tasks
