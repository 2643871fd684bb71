"""Faults in the data, from the files to the tables, the summary and the report."""

import numpy as np
import pandas as pd
import pytest
from tests import planted_faults as faults
from tests.deliveries import table
from tests.ingest.test_check import command

import scoreaudit
from scoreaudit.pipeline.check import check
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State
from scoreaudit.warehouse.schema import ROOM, TEST


@pytest.mark.slow
def test_faults_accuse_nobody_and_are_reported_everywhere(spark, tmp_path):
    state = simulate_state(State(seed=21, schools=25, years=2, grades=(3, 4), subjects=("math",), forms=2).honest())
    rows, keys, root = state.responses, state.keys, tmp_path / "warehouse"
    miskeyed = (keys.year == 2023) & (keys.grade == 3)
    keys.loc[miskeyed, "key"] = keys.key[(keys.year == 2022) & (keys.grade == 3)].to_numpy()
    is_chosen = (rows.year == 2023) & (rows.grade == 4)
    planted, truth = faults.in_rooms(rows[is_chosen], list(faults.IN_ROOMS) * 2, np.random.default_rng(0))
    pd.concat([rows[~is_chosen], planted]).to_csv(tmp_path / "rows.csv", index=False)
    keys.to_csv(tmp_path / "keys.csv", index=False)
    summary = scoreaudit.run(tmp_path / "rows.csv", tmp_path / "keys.csv", root)

    assert (summary.findings.rooms_flagged, summary.findings.pairs_flagged) == (0, 0)
    assert not (table(root, "gain_rooms").q_value < 0.05).any()
    assert len(truth.merge(table(root, "data_faults"), on=[*TEST, *ROOM, "kind"])) == len(truth)
    rooms = table(root, "classroom_findings")
    at_fault = pd.concat([rooms.merge(truth[TEST + ROOM]), rooms.query("year == 2023 and grade == 3")])
    assert set(at_fault.status) == {"not_analysed"}
    assert at_fault.reason.str.startswith("there is a fault in the data: ").all()
    assert table(root, "copying_rooms").merge(at_fault[TEST + ROOM]).empty
    assert table(root, "school_findings").n_analysed.sum() == (rooms.status == "clear").sum()
    assert summary.findings.data_faults.items() >= {("wrong_key", 2), ("wrong_form", 4), ("score_code", 2)}

    checked = check(spark, [str(tmp_path / "rows.csv")], str(tmp_path / "keys.csv"), scoreaudit.Settings())
    assert checked.faults and set(checked.faults) <= set(summary.findings.warnings)
    assert command("report", "--warehouse", root, "--out", tmp_path / "report", "--private", tmp_path / "private") == 0
    page = (tmp_path / "report" / "index.html").read_text()
    assert all(kind in page for kind in ("Wrong key", "Shifted answers", "Repeated sheets", "Wrong form", "Score code"))
