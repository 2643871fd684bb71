"""Warehouses and a seal that released versions write, each from its own commit."""

import subprocess
import sys
from types import SimpleNamespace

import pandas as pd
import pytest
from tests.deliveries import ROOT, assert_history_adds_up, places_that_hold, table, versions
from tests.deployment.processes import Processes

import scoreaudit
from scoreaudit.cli import main

pytestmark = pytest.mark.formats
RELEASES = {1: "187ab4c", 2: "2f57337", 3: "c3aa539", 4: "4a1846c"}
OLD_PYTHON = ROOT / ".venv-spark35/bin/python"  # formats 1 and 2 need pandas 2
KEPT = ("runs", "finding_history", "erased_students", "summary_statistics", "patterns", "incentives", "retest_plan")
# The others follow the tampering score, or a fit whose rounding has changed.
SAME_METHOD = {"student_scores", "classrooms", "data_faults", "gain_rooms", "gain_schools", "participation"}
OLD_NIGHTS = """
import sys, scoreaudit
from scoreaudit.cli import main
keys, correction, student, *files = sys.argv[1:]
assert scoreaudit.__version__ < "0.5"
scoreaudit.run(files, keys, "warehouse")
scoreaudit.erase(student, "warehouse")
scoreaudit.run(correction, None, "warehouse")
for command in (["research"], ["retest", "plan", "--budget", "20"]):
    try:
        main([*command, "--warehouse", "warehouse"])
    except SystemExit as stopped:
        assert not stopped.code
print(scoreaudit.seal("warehouse", "seal"))
"""


@pytest.fixture(scope="module", params=RELEASES.values(), ids=[f"format {number}" for number in RELEASES])
def old(request, local, tmp_path_factory):
    folder, students = tmp_path_factory.mktemp("old"), sorted(table(local.corrected, "tampering_students").student_id)
    code = subprocess.run(["git", "archive", request.param, "lib"], cwd=ROOT, check=True, capture_output=True).stdout
    subprocess.run(["tar", "x"], input=code, cwd=folder, check=True)
    with Processes(folder, PYTHONPATH=str(folder / "lib")) as release:
        python = OLD_PYTHON if request.param in (RELEASES[1], RELEASES[2]) else sys.executable
        said = release.call(python, "-c", OLD_NIGHTS, local.keys, local.correction, students[0], *local.files)
    return SimpleNamespace(
        commit=request.param,
        root=folder / "warehouse",
        seal=folder / "seal",
        checksum=said.split()[-1],
        erased=students[0],
        other=students[-1],
    )


def report(root, out):
    with pytest.raises(SystemExit, match="0"):
        main(["report", "--warehouse", str(root), "--out", str(out), "--private", str(out.with_name("private"))])
    flagged = (table(root, "classroom_findings").status == "flagged").sum()
    assert len(list(out.glob("rooms/*.html"))) == flagged > 0


def test_it_is_read_as_it_is(old, tmp_path):
    before = versions(old.root)
    for name in before.keys() - {"histories"}:
        assert scoreaudit.read_table(old.root, name).count() == len(table(old.root, name)), name
    report(old.root, tmp_path / "report")
    assert versions(old.root) == before


def test_its_seal_is_intact_and_today_s_code_gives_its_results_where_the_method_is_the_same(old, tmp_path):
    verdict = scoreaudit.verify(old.seal, checksum=old.checksum)
    assert (verdict.same_code, verdict.damage) == (False, [])
    assert not SAME_METHOD & {difference.table for difference in verdict.differences}
    assert verdict.tables_compared > 20
    report(old.seal, tmp_path / "report")


def test_a_run_upgrades_it_and_loses_nothing(old, local, tmp_path):
    before = {name: table(old.root, name) for name in KEPT}
    assert "met" not in table(old.root, "responses")
    summary = scoreaudit.run([*local.files, local.correction], local.keys, old.root)
    assert set(summary.files) == {"reread"}
    for name in ("responses", "classroom_findings", "tampering_students", "coverage", "shared_patterns", "sensitivity"):
        assert name not in versions(local.corrected) or set(table(old.root, name)) == set(table(local.corrected, name))
    report(old.root, tmp_path / "report")
    assert summary.rows_set_aside["erased"] > 0
    for name, rows in before.items():
        now = table(old.root, name).query("run_id != @summary.run_id")[list(rows)]
        in_order = (each.map(repr).sort_values(list(rows), ignore_index=True) for each in (now, rows))
        assert len(rows) > 0
        pd.testing.assert_frame_equal(*in_order)
    assert_history_adds_up(old.root)
    assert places_that_hold(old.erased, old.root) == set()
    if old.commit != RELEASES[2]:  # erasure takes minutes, and this format has the most working tables
        return
    assert {"responses", "sheets"} <= places_that_hold(old.other, old.root)
    scoreaudit.erase(old.other, old.root)
    assert places_that_hold(old.other, old.root) == set()
    assert not list(old.root.glob("histories/**/year=*/**/*.parquet"))
