import json
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from tests.deliveries import ROOT

import scoreaudit
from scoreaudit.cli import main, repeat_flags
from scoreaudit.privacy import describe
from scoreaudit.public_names import HOMES


def exit_status(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    return stop.value.code


def test_several_paths_follow_one_flag():
    given = ["run", "--responses", "a", "b", "--keys", "k", "--responses=c", "d"]
    assert " ".join(repeat_flags(given)) == "run --responses a --responses b --keys k --responses=c --responses d"


def test_the_summary_is_plain_and_also_json(warehouse, warehouse_copy, state, tmp_path, capsys):
    responses = Path(warehouse.root).with_name("responses.parquet")
    assert (
        exit_status(
            "run", "--responses", responses, "--warehouse", warehouse_copy.root, "--json", f"file://{tmp_path}/s.json"
        )
        == 0
    )
    out, err = capsys.readouterr()
    summary, n_rows = json.loads((tmp_path / "s.json").read_text()), len(state.responses)
    assert f"{n_rows:,} read = {n_rows:,} used + 0 set aside" in out
    assert f"{summary['findings']['rooms_flagged']} flagged" in out
    assert summary["status"] == "finished"
    assert "ingest: done" in err
    assert "\x1b" not in out + err


def test_bad_settings_get_one_message_and_json(tmp_path, capsys):
    assert exit_status("run", "--warehouse", tmp_path / "w", "--set", "copying.kep=all", "--json", "-") == 2
    out, err = capsys.readouterr()
    assert json.loads(out)["status"] == "refused"
    assert err.count("\n") == 1
    assert "copying.kep" in err


def test_an_error_from_spark_is_described_without_its_text(spark):
    with pytest.raises(Exception, match="S0012345") as caught:
        spark.range(1).selectExpr("raise_error(concat('S0012345', id))").collect()
    assert "S0012345" not in describe(caught.value)
    assert type(caught.value).__name__ in describe(caught.value)


def test_the_statistics_load_without_spark_or_pandas():
    code = (
        "import importlib, pkgutil, sys, scoreaudit.stats as stats\n"
        "for found in pkgutil.walk_packages(stats.__path__, 'scoreaudit.stats.'): importlib.import_module(found.name)\n"
        "sys.exit('pyspark' in sys.modules or 'pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_every_public_name_exists_and_is_documented():
    page = (ROOT / "docs/python.md").read_text()
    assert all(getattr(scoreaudit, name) and f"`{name}" in page for name in scoreaudit.__all__)


def test_the_modules_that_the_manual_names_can_be_imported():
    table = (ROOT / "docs/python.md").read_text().partition("| Module |")[2].partition("\n\n")[0]
    named = [f"stats.{name}" for cell in re.findall(r"^\| (`.*?) \|", table, re.M) for name in re.findall(r"\w+", cell)]
    assert len(named) > 10
    for name in (*named, *HOMES):
        assert import_module(f"scoreaudit.{name}") is import_module(f"scoreaudit.{HOMES.get(name, name)}")


def test_only_the_launcher_reaches_the_jvm():
    private = re.compile(r"\._j\w+|sparkContext|SparkContext|\.rdd\b|pyspark\.sql\.pandas|spark\.sql\.adaptive")
    assert [path.name for path in (ROOT / "lib").rglob("*.py") if private.search(path.read_text())] == ["launcher.py"]


def test_the_example_on_plain_arrays_runs():
    names = {}
    exec((ROOT / "docs/python.md").read_text().split("```python\n")[-1].split("```")[0], names)
    assert names["s2_p"][0] < 1e-4 < names["s2_p"][1]


def test_the_reference_pages_are_current():
    checked = subprocess.run([sys.executable, ROOT / "scripts/write_reference.py", "--check"], capture_output=True)
    assert checked.returncode == 0, checked.stderr


def test_the_example_settings_are_the_defaults():
    assert scoreaudit.load_settings(ROOT / "conf/settings.toml") == scoreaudit.Settings()
