"""The research stage and commands on a real warehouse."""

import pandas as pd
import pytest
from deltalake import DeltaTable, write_deltalake
from tests.benchmarks import study_research as study
from tests.in_memory import standard_items

from scoreaudit.cli import main
from scoreaudit.errors import InputError
from scoreaudit.inputs.research_files import read_variables
from scoreaudit.research.prevalence import prevalence
from scoreaudit.settings import Settings
from scoreaudit.simulate.frames import simulate_state
from scoreaudit.simulate.state import State
from scoreaudit.stages.histories import histories
from scoreaudit.stages.research import write_research
from scoreaudit.stages.scope import Scope
from scoreaudit.stages.sheets import sheets
from scoreaudit.warehouse.schema import TEST, TestId
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.analysis import HISTORIES, SHEETS
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_FINDINGS, CLASSROOM_MEASURES, CLASSROOMS
from scoreaudit.warehouse.tables.inputs import ITEMS, RESPONSES
from scoreaudit.warehouse.tables.research import PREVALENCE

STATE = State(seed=3, schools=30, years=2, grades=(3, 4), subjects=("math",), cheating_share=0.1, retests=True)


@pytest.fixture(scope="module")
def simulated():
    return simulate_state(STATE)


@pytest.fixture(scope="module")
def tables(simulated):
    return study.run(simulated)


@pytest.fixture(scope="module")
def warehouse(spark, tmp_path_factory, simulated, tables):
    warehouse = Warehouse(spark, str(tmp_path_factory.mktemp("warehouse")))
    results = {table: tables[table.name] for table in (CLASSROOMS, CLASSROOM_FINDINGS, CLASSROOM_MEASURES)}
    for table, rows in (results | {ITEMS: standard_items(simulated.items)}).items():
        write_deltalake(warehouse.path(table), table.conform(rows).append_column("run_id", [["run"] * len(rows)]))
    responses = simulated.responses.astype({"free_lunch": str}).assign(form="")
    sizes = {TestId(*test): size for test, size in responses.groupby(TEST).size().items()}
    scope = Scope(warehouse, Settings(), "run", sizes)
    scope.write(SHEETS, sheets(scope, warehouse.from_pandas(RESPONSES, responses), scope.read(ITEMS)))
    scope.write(HISTORIES, histories(scope, scope.read(SHEETS)))
    return warehouse


def stored(warehouse, name):
    return DeltaTable(f"{warehouse.root}/{name}").to_pyarrow_table().to_pandas().drop(columns="run_id")


def test_a_run_stores_prevalence_and_topic_checks_without_full_tests(warehouse, tables):
    write_research(warehouse, Settings(), "run")
    expected = PREVALENCE.conform(prevalence(tables["rooms"], Settings())).to_pandas()
    pd.testing.assert_frame_equal(stored(warehouse, "prevalence"), expected)
    assert expected.query("method == 'paper'").note.str.contains("next year").all()
    assert stored(warehouse, "prevalence_curve").empty
    assert set(stored(warehouse, "topic_checks").merge(tables["rooms"].drop(columns="p_value")).status) == {"flagged"}


def test_research_takes_variables_as_a_spreadsheet_saves_them(warehouse, simulated, tmp_path, capsys):
    lines = [
        f"{int(school)};{year - 1}-{year % 100};{['no', 'Yes'][on]}" for school, year, on in simulated.policies.values
    ]
    (tmp_path / "policies.csv").write_text("\r\n".join(["\ufeffPolicies;;", "School ID;Year;On probation", *lines]))
    with pytest.raises(SystemExit, match="0"):
        main(["research", "--warehouse", warehouse.root, "--variables", str(tmp_path / "policies.csv")])
    assert "on_probation: left out: it is collinear with the fixed effects school_id^year" in capsys.readouterr().err
    summary = stored(warehouse, "summary_statistics").set_index("variable")
    assert summary["mean"]["on_probation"] == pytest.approx(
        simulated.truth_rooms.merge(simulated.policies).probation.mean()
    )
    assert set(stored(warehouse, "patterns").outcome) == {"flagged", "mixture", "paper_flag"}


def test_a_stray_word_among_numbers_is_named(spark, tmp_path):
    (tmp_path / "v.csv").write_text("school_id,mobility\n1,12%\n2,3.5\n3,unknown\n4,NA\n")
    with pytest.raises(InputError, match="line 4: mobility is not a plain number"):
        read_variables(spark, str(tmp_path / "v.csv"))


def test_a_retest_from_plan_to_table_iv(warehouse, simulated, tables, tmp_path, capsys):
    simulated.retests.to_csv(tmp_path / "retests.csv", index=False)
    for arguments, status in [
        (["plan", "--budget", "30", "--seed", "4"], "0"),
        (["plan", "--budget", "30", "--seed", "5"], "2"),
        (["analyse", "--scores", str(tmp_path / "retests.csv")], "0"),
    ]:
        with pytest.raises(SystemExit, match=status):
            main(["retest", *arguments, "--warehouse", warehouse.root])
    assert "--replace" in capsys.readouterr().err
    _, groups, rooms = study.retest(simulated, tables, seed=4, budget=30)
    assert stored(warehouse, "retest_groups").gain.tolist() == pytest.approx(groups.gain.tolist())
    assert stored(warehouse, "retest_rooms").p_value.tolist() == pytest.approx(rooms.p_value.tolist())
