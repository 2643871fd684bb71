"""The research stage and commands on a real warehouse."""

import pandas as pd
import pytest
from deltalake import DeltaTable
from tests.benchmarks import study_research as study
from tests.pooling import prevalence

from scoreaudit.cli import main
from scoreaudit.errors import InputError
from scoreaudit.settings import Settings
from scoreaudit.studies.research.files import read_variables
from scoreaudit.studies.research.retests import KEYS
from scoreaudit.warehouse.tables.research import PREVALENCE


def stored(warehouse, name):
    return DeltaTable(f"{warehouse.root}/{name}").to_pyarrow_dataset().to_table().to_pandas().drop(columns="run_id")


@pytest.fixture(scope="module")
def tables(warehouse, state):
    return study.with_truth(
        {name: stored(warehouse, name) for name in ("classroom_findings", "classroom_measures")}, state
    )


def test_a_run_stores_prevalence_its_curve_and_topic_checks(warehouse, tables):
    rooms = tables["rooms"]
    expected = PREVALENCE.conform(prevalence(rooms, Settings())).to_pandas()
    key = ["method", "scope", "answers_cutoff", "score_cutoff"]
    pd.testing.assert_frame_equal(
        *(rows.sort_values(key, ignore_index=True) for rows in (stored(warehouse, "prevalence"), expected))
    )
    assert stored(warehouse, "prevalence_curve").n_rooms.sum() == 3 * (rooms["mode"] == "full").sum()
    assert set(stored(warehouse, "topic_checks")[KEYS].merge(rooms).status) == {"flagged"}


def test_research_takes_variables_as_a_spreadsheet_saves_them(warehouse_copy, state, tmp_path, capsys):
    warehouse = warehouse_copy
    lines = [f"{int(school)};{year - 1}-{year % 100};{['no', 'Yes'][on]}" for school, year, on in state.policies.values]
    (tmp_path / "policies.csv").write_text("\r\n".join(["\ufeffPolicies;;", "School ID;Year;On probation", *lines]))
    with pytest.raises(SystemExit, match="0"):
        main(["research", "--warehouse", warehouse.root, "--variables", str(tmp_path / "policies.csv")])
    assert "on_probation: left out: it is collinear with the fixed effects school_id^year" in capsys.readouterr().err
    summary = stored(warehouse, "summary_statistics").set_index("variable")
    assert summary["mean"]["on_probation"] == pytest.approx(state.truth_rooms.merge(state.policies).probation.mean())
    assert set(stored(warehouse, "patterns").outcome) == {"flagged", "mixture", "paper_flag"}


def test_a_stray_word_among_numbers_is_named(spark, tmp_path):
    (tmp_path / "v.csv").write_text("school_id,mobility\n1,12%\n2,3.5\n3,unknown\n4,NA\n")
    with pytest.raises(InputError, match="line 4: mobility is not a plain number"):
        read_variables(spark, str(tmp_path / "v.csv"))


def test_a_retest_from_plan_to_table_iv(warehouse_copy, state, tables, tmp_path, capsys):
    warehouse = warehouse_copy
    state.retests.to_csv(tmp_path / "retests.csv", index=False)
    for arguments, status in [
        (["plan", "--budget", "30", "--seed", "5"], "0"),
        (["plan", "--budget", "30", "--seed", "4"], "2"),
        (["plan", "--budget", "30", "--seed", "4", "--replace"], "0"),
        (["analyse", "--scores", str(tmp_path / "retests.csv")], "0"),
    ]:
        with pytest.raises(SystemExit, match=status):
            main(["retest", *arguments, "--warehouse", warehouse.root])
    assert "--replace" in capsys.readouterr().err
    _, groups, rooms = study.retest(state, tables, seed=4, budget=30)
    assert stored(warehouse, "retest_groups").gain.tolist() == pytest.approx(groups.gain.tolist())
    assert stored(warehouse, "retest_rooms").p_value.tolist() == pytest.approx(rooms.p_value.tolist())
