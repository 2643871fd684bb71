import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from tests.deliveries import Inbox, table, versions
from tests.in_memory import analyse

import scoreaudit
from scoreaudit.errors import InputError
from scoreaudit.pipeline import run_stage
from scoreaudit.spark.session import with_properties
from scoreaudit.stages.dealing import spark_hash
from scoreaudit.stages.scope import Scope
from scoreaudit.warehouse.schema import ROOM, TEST, TestId


def inputs_of(warehouse):
    return Path(warehouse.root).with_name("responses.parquet"), Path(warehouse.root).with_name("keys.csv")


def test_spark_gives_the_results_of_the_analysis_in_memory(warehouse, state):
    expected = analyse(state.responses, state.items, tests=lambda test: test[:2] == (2023, 4))
    for name, key, columns in [
        ("classroom_findings", ROOM, ["status", "tamper_score", "q_value"]),
        ("classroom_measures", ROOM, ["log_m1", "m4", "answers_rank", "score_rank", "mode"]),
        ("copying_pairs", ["copier_id", "source_id"], ["s2_p", "copy_score", "q_value"]),
    ]:
        found = table(warehouse.root, name).query("year == 2023 and grade == 4")
        assert len(found) > 0
        sides = [rows.sort_values(key, ignore_index=True)[key + columns] for rows in (found, expected[name])]
        pd.testing.assert_frame_equal(*sides, rtol=1e-4)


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


def test_input_and_warehouse_may_be_on_another_of_hadoop_s_file_systems(warehouse, tmp_path):
    """viewfs: is one that only Hadoop can open."""
    spark, inbox = warehouse.spark, Inbox(tmp_path / "inbox")
    files = [f"viewfs://state/data/inbox/{path.name}" for path in inbox.deliver_all()]
    with with_properties(spark, {"fs.viewfs.mounttable.state.link./data": tmp_path.as_uri()}):
        scoreaudit.run(files, "viewfs://state/data/inbox/keys.csv", "viewfs://state/data/w")
        summary = scoreaudit.withdraw(files[0], "viewfs://state/data/w")
    assert 0 < summary.tests_analysed < summary.tests_on_file
    kept = pd.concat(list(inbox.rows.values())[1:])
    assert len(table(tmp_path / "w", "responses")) == len(kept)
    assert len(table(tmp_path / "w", "classroom_findings")) == kept.groupby(TEST + ROOM).ngroups


def test_a_run_marks_an_older_format_as_its_own(warehouse, warehouse_copy):
    marker = Path(warehouse_copy.root, "_scoreaudit.json")
    marker.write_text('{"format": 1}')
    scoreaudit.run(*inputs_of(warehouse), warehouse_copy.root)
    assert json.loads(marker.read_text()) == {"format": 2}


def test_a_newer_format_is_refused(warehouse, warehouse_copy):
    Path(warehouse_copy.root, "_scoreaudit.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        scoreaudit.run(*inputs_of(warehouse), warehouse_copy.root)


def test_costly_tests_go_to_different_tasks(warehouse):
    spark = warehouse.spark
    assert [row[0] for row in spark.range(200).selectExpr("hash(int(id))").collect()] == list(
        map(spark_hash, range(200))
    )
    n_tasks = int(spark.conf.get("spark.sql.shuffle.partitions"))
    sizes = {TestId(2000 + number, 4, "math"): 1000 for number in range(n_tasks)}
    rows = spark.range(n_tasks).selectExpr("int(2000 + id) AS year", "4 AS grade", "'math' AS subject")
    dealt = Scope(warehouse, scoreaudit.Settings(), "", sizes).deal_tests(rows)
    assert spark.conf.get("spark.sql.adaptive.enabled") == "true"
    assert len(set(dealt.selectExpr("spark_partition_id()").collect())) == n_tasks
