"""However a warehouse got its files, its tables are those of one unbroken run on them."""

import itertools
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from tests.deliveries import (
    Inbox,
    assert_history_adds_up,
    assert_same_tables,
    corrected,
    run_until_write,
    small_state,
    table,
    versions,
)
from tests.deployment.processes import stop, wait_until

import scoreaudit
from scoreaudit.pipeline import run_stage
from scoreaudit.pipeline.analysis import STAGES

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seed", [0, 1])
def test_any_sequence_of_deliveries_corrections_withdrawals_and_kills(spark, tmp_path, monkeypatch, seed):
    rng, inbox, root = np.random.default_rng(seed), Inbox(tmp_path / "inbox"), tmp_path / "warehouse"
    waiting = list(rng.permutation(list(inbox.rows)))
    held = {name: inbox.deliver(name) for name in (waiting.pop() for _ in range(4))}
    rows = dict(inbox.rows)
    scoreaudit.run(list(held.values()), inbox.keys, root)
    for number, event in enumerate(
        rng.permutation(["deliver", "correct", "supersede", "withdraw", "withdraw", "rekey"])
    ):
        name, named = rng.choice(sorted(held)), []
        if event == "withdraw":
            scoreaudit.withdraw(held.pop(name), root)
            continue
        if event == "rekey":
            keys = small_state().keys.copy()
            keys.loc[rng.integers(len(keys)), "key"] = keys.key.iloc[0][::-1]
            keys.to_csv(inbox.keys, index=False)
        else:
            new = {"deliver": waiting[0], "correct": name, "supersede": f"late_{number}"}[event]
            rows[new] = rows[new] if event == "deliver" else corrected(rows[name], rng)
            named = [held.setdefault(new, inbox.deliver(new, rows[new]))]
        if rng.random() < 0.5:
            writes, last = itertools.count(), rng.integers(1, 30)
            run_until_write(
                monkeypatch, lambda _, w=writes, last=last: next(w) >= last, named, inbox.keys, root, accept=named
            )
        scoreaudit.run(named, inbox.keys, root, accept=named)
        assert_history_adds_up(root)
    scoreaudit.run(list(held.values()), inbox.keys, tmp_path / "fresh")
    assert_same_tables(root, tmp_path / "fresh")
    assert (table(root, "loaded_files").role == "withdrawn").sum() == 2


@pytest.fixture(scope="module")
def night(spark, tmp_path_factory):
    """A warehouse, the files of its next night, and what an unbroken run makes of them."""
    folder = tmp_path_factory.mktemp("night")
    inbox = Inbox(folder / "inbox")
    files = inbox.deliver_all()
    scoreaudit.run(files[:-2], inbox.keys, folder / "before")
    inbox.deliver("2023_east", corrected(inbox.rows["2023_east"], np.random.default_rng(0)))
    scoreaudit.run(files, inbox.keys, shutil.copytree(folder / "before", folder / "unbroken"))
    return folder, files, inbox.keys


def assert_same_as_unbroken(folder, root):
    assert_same_tables(root, folder / "unbroken")
    changes = (
        table(place, "finding_changes").drop(columns=["run_id", "run_number"]) for place in (root, folder / "unbroken")
    )
    listed = [rows.sort_values(list(rows), ignore_index=True) for rows in changes]
    assert len(listed[0]) > 0
    assert listed[0].equals(listed[1])


# What each stage writes first. The kill comes as soon as a file appears there, whether or not it is committed.
FIRST_WRITTEN = dict(
    zip(
        STAGES,
        [
            "responses",
            "sheets",
            "student_scores",
            "item_models",
            "bundle_scores",
            "classroom_findings",
            "finding_counts",
        ],
        strict=True,
    )
)


def test_runs_killed_during_each_stage_in_turn_are_completed_by_the_next(spark, night, tmp_path):
    folder, files, keys = night
    root, log = shutil.copytree(folder / "before", tmp_path / "warehouse"), tmp_path / "log"
    command = [sys.executable, "-m", "scoreaudit", "run", "--responses", *files, "--keys", keys, "--warehouse", root]
    for stage in STAGES:
        with log.open("w") as sink, subprocess.Popen(command, stderr=sink) as job:
            wait_until(lambda s=stage: s == "ingest" or f"{s}: started" in log.read_text() or job.poll() is not None)
            old = set((root / FIRST_WRITTEN[stage]).rglob("*.parquet"))
            while set((root / FIRST_WRITTEN[stage]).rglob("*.parquet")) <= old:
                assert job.poll() is None, log.read_text()
                time.sleep(0.02)
            stop(job)
        for name in versions(root):
            table(root, name)
        assert table(root, "runs").sort_values("number").status.iloc[-1] == "running"
    scoreaudit.run(files, keys, root)
    assert list(table(root, "runs").sort_values("number").status) == ["finished", *7 * ["interrupted"], "finished"]
    assert_same_as_unbroken(folder, root)


def test_the_jobs_of_the_stages_add_up_to_a_run(spark, night, tmp_path):
    folder, files, keys = night
    root = shutil.copytree(folder / "before", tmp_path / "warehouse")
    assert scoreaudit.run(files, keys, root, ingest_only=True).status == "waiting"
    with pytest.raises(scoreaudit.InputError, match="`sheets` has to run before `findings`"):
        run_stage("findings", root)
    assert [run_stage(stage, root).status for stage in STAGES[1:]] == ["waiting"] * 5 + ["finished"]
    assert list(table(root, "runs").status) == ["finished", "finished"]
    assert_same_as_unbroken(folder, root)


def test_withdrawing_everything_empties_every_table(spark, night, tmp_path):
    folder, files, _ = night
    root = shutil.copytree(folder / "unbroken", tmp_path / "warehouse")
    scoreaudit.withdraw(files, root)
    with_rows = {name for name in versions(root) if len(table(root, name))}
    assert with_rows <= {"runs", "items", "loaded_files", "finding_changes", "finding_history", "prevalence"}
    assert set(table(root, "finding_changes").change) == {"withdrawn"}
