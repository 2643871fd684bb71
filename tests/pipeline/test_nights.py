"""Later nights, each on a copy of the shared warehouse."""

import os

import numpy as np
import pandas as pd
import pytest
from tests.deliveries import assert_history_adds_up, places_that_hold, run_until_write, table, versions

import scoreaudit
from scoreaudit.cli import explain
from scoreaudit.errors import InputError
from scoreaudit.stages import models
from scoreaudit.warehouse.runs import finished_run
from scoreaudit.warehouse.schema import ROOM, TEST


@pytest.mark.slow
def test_a_killed_correction_is_completed_and_redoes_only_its_neighbours(warehouse_copy, state, tmp_path, monkeypatch):
    root, rows = warehouse_copy.root, state.responses.copy()
    before = table(root, "classroom_findings")
    worst = before.query("year == 2023 and grade == 4").nsmallest(1, "p_value")
    assert worst.status.item() == "flagged"
    in_room = (rows[TEST + ROOM] == worst[TEST + ROOM].iloc[0]).all(axis=1)
    donors = rows[~in_room & (rows.year == 2023) & (rows.grade == 4)].sample(in_room.sum(), random_state=0)
    sheet = [name for name in ("answers", "first_answers", "seconds", "scale_score") if name in rows]
    rows.loc[in_room, sheet] = donors[sheet].set_axis(rows.index[in_room])
    next_year = rows.query("year == 2024 and grade == 3").head(100).assign(year=2025)
    late = pd.concat(
        [rows[in_room], next_year.assign(answers=None, first_answers=None, seconds=None, scale_score=np.arange(100.0))]
    )
    unusable = donors.head(3).assign(classroom_id="unread", student_id=list("xyz"), answers="ABC")
    late = pd.concat([late, unusable])
    late.to_parquet(tmp_path / "late.parquet")
    os.utime(tmp_path / "late.parquet", (2**32, 2**32))

    assert run_until_write(monkeypatch, "student_scores".__eq__, tmp_path / "late.parquet", None, root)
    assert list(table(root, "runs").sort_values("number").status) == ["finished", "running"]
    with pytest.raises(InputError, match="has not finished"):
        finished_run(warehouse_copy)
    summary = scoreaudit.run([], None, root)

    assert list(table(root, "runs").sort_values("number").status) == ["finished", "interrupted", "finished"]
    after = table(root, "classroom_findings")
    redone = after[after.run_id == summary.run_id]
    assert set(zip(redone.year, redone.grade, strict=True)) == {(2022, 3), (2023, 4), (2024, 5), (2025, 3)}
    scores = table(root, "student_scores").set_index(["year", "grade", "student_id"]).sort_index()
    linked = scores.loc[2024, 5].prior_score.dropna()
    assert len(linked.index.intersection(rows.student_id[in_room])) > 10
    np.testing.assert_array_equal(linked, scores.loc[2023, 4].score[linked.index])
    (unread,) = after.query("classroom_id == 'unread'").drop_duplicates("reason").itertuples()
    assert (unread.status, unread.reason) == ("not_analysed", "all its rows were set aside: answers of wrong length")
    changes = table(root, "finding_changes").query("kind == 'room'")
    assert changes.merge(worst[TEST + ROOM]).change.item() == "withdrawn"
    assert_history_adds_up(root)
    assert list(table(root, "analysed_tests").query("provisional").year) == [2025]
    assert any("2025 grade 3 math is provisional" in warning for warning in summary.findings.warnings)


@pytest.mark.slow
def test_an_erased_student_is_in_no_file(warehouse_copy):
    root = warehouse_copy.root
    student = table(root, "finding_history").other_student_id.dropna().iloc[0]
    assert {"responses", "sheets", "bundle_scores", "copying_pairs", "finding_history"} <= places_that_hold(
        student, root
    )
    summary = scoreaudit.erase(student, root)
    assert summary.rows_erased > 0
    assert places_that_hold(student, root) == set()
    assert len(table(root, "responses")) == summary.rows_read - summary.rows_erased
    assert not table(root, "runs").erasure_pending.any()


def test_a_failed_task_is_recorded_and_quotes_no_student(warehouse_copy, state, monkeypatch):
    def fail(sheet, settings):
        raise KeyError(f"{list(sheet.students.student_id)} {list(sheet.students.answers)}")

    monkeypatch.setattr(models, "fit_models", fail)
    monkeypatch.delenv("SCOREAUDIT_DEBUG", raising=False)
    before = versions(warehouse_copy.root)
    with pytest.raises(Exception, match="KeyError") as caught:
        scoreaudit.run([], None, warehouse_copy.root, scoreaudit.Settings(seed=1))
    status, message = explain(caught.value)
    assert status == 1
    assert "KeyError" in message
    assert "in fit_test" in message
    said = f"{caught.value} {message}"
    assert not any(value in said for value in (*state.responses.student_id, *state.responses.answers))
    assert table(warehouse_copy.root, "runs").sort_values("number").status.iloc[-1] == "failed"
    assert versions(warehouse_copy.root)["classroom_findings"] == before["classroom_findings"]


def test_settings_are_remembered_and_their_changes_listed(warehouse_copy, tmp_path, monkeypatch):
    root = warehouse_copy.root
    (tmp_path / "roster.csv").write_text("student_id,classroom_id\nnobody,1\n")
    monkeypatch.chdir(tmp_path)
    first = scoreaudit.run([], None, root, overrides=["input.roster.files=roster.csv", "input.max_dropped=0.2"])
    assert first.settings_changed == [
        f'input.roster: none -> ["{tmp_path}/roster.csv"]',
        "input.max_dropped: 0.1 -> 0.2",
    ]
    monkeypatch.chdir("/")
    assert scoreaudit.run([], None, root, overrides=["input.newer=name"]).settings_changed == [
        'input.newer: "modified" -> "name"'
    ]
    assert len(scoreaudit.run([], None, root, scoreaudit.Settings()).settings_changed) == 3
