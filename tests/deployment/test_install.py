"""The ways in which a user starts the job, each from outside the checkout."""

import os
import subprocess
import sys

import pytest
from tests.deliveries import ROOT, Inbox, table
from tests.deployment.processes import BIN

from scoreaudit.spark import delta_jars

pytestmark = pytest.mark.install


@pytest.fixture
def call(tmp_path):
    def call(*command, **variables):
        java = {"JAVA_HOME": str(own)} if (own := delta_jars.OWN_FOLDER / "java").is_dir() else {}
        environment = os.environ | java | {"SPARK_LOCAL_IP": "127.0.0.1"} | variables
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return call


@pytest.fixture
def arguments(tmp_path):
    inbox = Inbox(tmp_path / "inbox")
    return ["--responses", *inbox.deliver_all(), "--keys", "inbox/keys.csv", "--warehouse", "warehouse"]


def install(call, requirement):
    assert call(BIN / "uv", "venv", "--python", sys.executable, "own").returncode == 0
    done = call(BIN / "uv", "pip", "install", "--python", "own", "-c", ROOT / "requirements/dev.txt", requirement)
    assert done.returncode == 0, done.stderr


def assert_ran(done, tmp_path):
    assert done.returncode == 0, done.stdout + done.stderr
    assert "flagged" in set(table(tmp_path / "warehouse", "classroom_findings").status)


def test_the_wheel_finds_delta_by_itself_and_reports(call, arguments, tmp_path):
    [wheel] = ROOT.glob("dist/*.whl")
    install(call, f"scoreaudit[spark] @ {wheel.as_uri()}")
    done = call("own/bin/scoreaudit", "run", *arguments)
    assert_ran(done, tmp_path)
    assert all(": started" in line or ": done" in line for line in done.stderr.splitlines())
    report = call("own/bin/scoreaudit", "report", "--warehouse", "warehouse", "--out", "report", "--private", "private")
    assert (tmp_path / "report/index.html").exists(), report.stderr


def test_a_git_url_brings_no_spark_unless_asked(call, arguments, tmp_path):
    install(call, f"scoreaudit @ git+{ROOT.as_uri()}")
    assert "`spark` extra" in call("own/bin/scoreaudit", "run", *arguments).stderr
    extra = call(
        BIN / "uv",
        "pip",
        "install",
        "--python",
        "own",
        "-c",
        ROOT / "requirements/dev.txt",
        f"scoreaudit[spark] @ git+{ROOT.as_uri()}",
    )
    assert extra.returncode == 0, extra.stderr
    jars = str(delta_jars.OWN_FOLDER / "jars")
    done = call("own/bin/scoreaudit", "run", *arguments, "--set", "detectors=paper", SCOREAUDIT_JARS=jars)
    assert done.returncode == 0, done.stderr
    assert table(tmp_path / "warehouse", "classroom_measures").log_m1.notna().any()


def test_spark_submit_needs_no_options(call, arguments, tmp_path):
    job = [BIN / "spark-submit", ROOT / "jobs/run_nightly.py"]
    refused = call(*job, "--responses", "missing.csv", "--warehouse", "warehouse")
    said = refused.stdout + refused.stderr
    assert (refused.returncode, said.count("missing.csv"), "Traceback" in said) == (2, 1, False)
    assert not (tmp_path / "warehouse").exists()
    assert_ran(call(*job, *arguments), tmp_path)


def test_spark_submit_s_scratch_folder_is_private(call, tmp_path):
    (tmp_path / "job.py").write_text(
        "from pathlib import Path; from scoreaudit.spark.launcher import submitted_spark; submitted_spark()\n"
        "print([oct(folder.stat().st_mode) for folder in Path('scratch').glob('blockmgr-*')])"
    )
    done = call(BIN / "spark-submit", "--conf", f"spark.local.dir={tmp_path}/scratch", "job.py")
    assert "['0o40700']" in done.stdout, done.stdout + done.stderr
