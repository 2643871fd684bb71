import pandas as pd
import pytest

from scoreaudit.cli import main
from scoreaudit.cli.pair import explained
from scoreaudit.pipeline.steps import finished_steps
from scoreaudit.studies.named_pair import examine_pair
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_FINDINGS
from scoreaudit.warehouse.tables.copying import COPYING_PAIRS
from scoreaudit.warehouse.tables.validation import VALIDATION


def command(capsys, *arguments):
    try:
        main([str(argument) for argument in arguments])
        status = 0
    except SystemExit as exit_:
        status = exit_.code
    return status, "".join(capsys.readouterr())


def pair(capsys, warehouse, row, copier, source):
    test = "--year", row.year, "--grade", row.grade, "--subject", row.subject.upper()
    return command(capsys, "pair", "--warehouse", warehouse.root, *test, "--copier", copier, "--source", source)


@pytest.fixture(scope="module")
def flagged(warehouse):
    return warehouse.read(COPYING_PAIRS).where("flagged").orderBy("p_value", "copier_id").limit(1).toPandas().iloc[0]


def test_a_named_pair_gets_the_stored_values(warehouse, flagged):
    steps = finished_steps(warehouse, lambda test: test.matches(flagged.year, flagged.grade, flagged.subject))
    named = examine_pair(steps, (flagged.copier_id, flagged.source_id)).iloc[0]
    columns = [name for name in COPYING_PAIRS.names if name.endswith(("_p", "_score", "_value", "matches"))]
    pd.testing.assert_series_equal(
        named[columns].astype(float), flagged[columns].astype(float), rtol=1e-3, check_names=False
    )


def test_strangers_are_explained_and_no_id_is_printed(capsys, warehouse, state, flagged):
    test = state.responses.query(
        "year == @flagged.year and grade == @flagged.grade and school_id != @flagged.school_id"
    )
    status, text = pair(capsys, warehouse, flagged, flagged.copier_id, test.student_id.iloc[0])
    assert status == 0
    assert all(name in text for name in ("S2", "K2", "omega", "GBT", "M4", "calibrated p"))
    assert flagged.copier_id not in text


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"p_value": 0.2}, "no more alike"),
        ({"p_value": 1e-9, "copy_score": [20, 19]}, "do not show who"),
        ({"p_value": 1e-9, "copy_score": [5, 19]}, "named as the source"),
        ({"p_value": 1e-9, "note": "tampering"}, "cannot be judged"),
        ({}, "too few pairs"),
    ],
)
def test_the_reading_claims_no_more_than_the_figures(changes, words):
    rows = COPYING_PAIRS.conform(
        pd.DataFrame({"matches": [30, 30], "items_compared": 44}).assign(**changes)
    ).to_pandas()
    assert words in " ".join(" ".join(explained(rows)).split())


def test_an_unknown_student_is_refused_without_the_id(capsys, warehouse, flagged):
    status, text = pair(capsys, warehouse, flagged, flagged.copier_id, "x' OR '1'='1")
    assert status == 2
    assert "--source" in text
    assert "1'='1" not in text


def test_validate_writes_rates_and_leaves_the_findings(capsys, warehouse_copy):
    before = warehouse_copy.records(CLASSROOM_FINDINGS)
    status, text = command(
        capsys, "validate", "--warehouse", warehouse_copy.root, "--rooms", 3, "--year", 2023, "--grade", 4
    )
    assert status == 0
    assert "mean of the cheats" in text
    rates = warehouse_copy.read(VALIDATION).toPandas()
    overall = rates[rates.breakdown == "all"].set_index(["rule", "condition"]).rate
    assert overall["tampering", "block_6_for_100"] == 1
    assert overall["tampering", "shuffled"] < 0.1
    assert {"paper", "copying"} < set(rates.rule)
    assert (rates.ci_low <= rates.ci_high).all()
    assert warehouse_copy.records(CLASSROOM_FINDINGS) == before
