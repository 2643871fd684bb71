import errno
import grp
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from tests.deployment.processes import wait_until
from tests.ingest.test_check import command

import scoreaudit
from scoreaudit.cli import explain
from scoreaudit.errors import InputError
from scoreaudit.report.folder import rewriting
from scoreaudit.spark.paths import usable


def access(folder):
    """What the group and others may do, anywhere in it."""
    return {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (Path(folder), *Path(folder).rglob("*"))}


def test_a_warehouse_is_private_until_it_is_shared(warehouse, warehouse_copy):
    root = Path(warehouse_copy.root)
    assert access(warehouse.root) == {0}
    group = max(os.getgroups() or [os.getgid()]) if os.getuid() else max(entry.gr_gid for entry in grp.getgrall())
    assert command("share", root, "--group", grp.getgrgid(group).gr_name) == 0
    scoreaudit.run([], None, root)
    assert access(root) == {0o050, 0o040}
    assert {path.stat().st_gid for path in root.rglob("*")} == {group}
    assert command("share", root) == 0 and access(root) == {0}
    assert command("share", root, "--group", "no such group") == 2


def test_a_warehouse_that_all_could_read_is_closed_by_its_next_run(warehouse_copy):
    subprocess.run(["chmod", "-R", "a+rX", warehouse_copy.root], check=True)
    scoreaudit.run([], None, warehouse_copy.root)
    assert access(warehouse_copy.root) == {0}


def test_a_report_is_private_but_a_folder_with_other_files_keeps_its_mode(tmp_path):
    (used := tmp_path / "used").mkdir(mode=0o755)
    (used / "notes.txt").touch()
    for folder in (tmp_path / "new", used):
        with rewriting(folder) as draft:
            (draft / "rooms").mkdir()
            (draft / "rooms" / "a.html").write_text("")
    assert access(tmp_path / "new") == access(used / "rooms") == {0}
    assert stat.S_IMODE(used.stat().st_mode) == 0o755


def test_spark_s_scratch_files_are_private(spark):
    spark.range(10).repartition(2).collect()
    (scratch,) = Path(spark.conf.get("spark.local.dir")).glob("blockmgr-*")
    assert access(scratch) == {0}


def test_a_terminated_run_leaves_no_word_that_it_finished(warehouse, tmp_path):
    (summary := tmp_path / "summary.json").write_text('{"status": "finished"}')
    responses = Path(warehouse.root).with_name("responses.parquet")
    run = [sys.executable, "-m", "scoreaudit", "run", "--responses", responses, "--warehouse", tmp_path / "w"]
    with subprocess.Popen([*run, "--json", summary]) as job:
        wait_until(lambda: "running" in summary.read_text() or job.poll() is not None)
        job.send_signal(signal.SIGTERM)
        assert job.wait() == -signal.SIGTERM
    assert json.loads(summary.read_text()) == {"status": "running"}


def test_half_a_seal_is_no_warehouse(warehouse, tmp_path):
    half = shutil.copytree(warehouse.root, tmp_path / "seal", ignore=shutil.ignore_patterns("sheets", "write_lock"))
    (half / "scoreaudit.zip").write_bytes(b"code")
    for use in (lambda: scoreaudit.read_table(half, "runs"), lambda: scoreaudit.run([], None, half)):
        with pytest.raises(InputError, match="a seal that was never finished"):
            use()


def test_a_full_disk_gets_one_line(spark):
    full = os.strerror(errno.ENOSPC)
    with pytest.raises(InputError) as in_python, usable("seal"):
        Path("/dev/full").write_text("x")
    with pytest.raises(Exception, match=full) as in_spark:
        spark.range(1).selectExpr(f"raise_error(concat('{full}', id))").collect()
    for error in (in_python.value, in_spark.value):
        status, message = explain(error)
        assert status == 1 and message.startswith("a disk is full") and "\n" not in message
