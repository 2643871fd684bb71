import re
from pathlib import Path

import nbformat
import numpy as np
import pytest
from tests.analysing import sheets_of
from tests.report.reading import everything_in, read_csv, words_of

from scoreaudit.cli import main
from scoreaudit.detectors.steps import fit_models
from scoreaudit.errors import InputError
from scoreaudit.report.evidence import gather_evidence
from scoreaudit.report.gathering import WarehouseSource
from scoreaudit.report.source import RoomId
from scoreaudit.settings import Settings


def exit_status(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["report", *map(str, arguments)])
    return stopped.value.code


def test_the_command_writes_a_districts_extract(warehouse, state, tmp_path, capsys):
    district, out = state.responses.district_id.mode()[0], tmp_path / "out"
    places = ["--warehouse", warehouse.root, "--out", out, "--private", tmp_path / "private"]
    assert exit_status(*places, "--district", district) == 0
    assert capsys.readouterr().out.endswith(f"Report: {out / 'index.html'}\n")
    texts, findings = everything_in(out), read_csv(out / "findings.csv")
    assert set(findings.district_id) == {district} and len(read_csv(out / "pairs.csv")) > 0
    assert not set(re.findall(r"\d+", "".join(texts.values()))) & set(state.responses.student_id)
    assert re.search(r"From run \S+ , finished \d{4}-\d\d-\d\d \d\d:\d\d UTC", words_of(out / findings.page[0]))
    assert "Item by item" in texts[findings.page[0]]


def test_workers_gather_the_same_evidence_as_the_driver_would(warehouse, state):
    rows = state.responses.query("year == 2023 and grade == 4")
    whole, part = (RoomId.of(rows.iloc[row]) for row in (0, -1))
    wanted = {whole: None, part: {rows.student_id.iloc[-1]}}
    found = WarehouseSource(warehouse).evidence(wanted)
    sheet = sheets_of(state.responses, state.items)[whole.test]
    rooms = gather_evidence(sheet, fit_models(sheet, Settings()), {room[3:]: ids for room, ids in wanted.items()})
    expected = {RoomId(*whole.test, *room): evidence for room, evidence in rooms}
    assert found.keys() == wanted.keys() and len(found[part].student_ids) == 1
    for room in wanted:
        for name in ("student_ids", "options", "changed", "timed"):
            np.testing.assert_array_equal(getattr(found[room], name), getattr(expected[room], name))
        for name in ("scores", "right_chances"):
            np.testing.assert_allclose(getattr(found[room], name), getattr(expected[room], name), atol=1e-3)


def test_a_run_during_the_report_is_noticed(warehouse):
    with pytest.raises(InputError, match="a run changed the tables"):
        WarehouseSource(warehouse).require_unchanged("an-earlier-run")


def test_bad_arguments_are_refused_before_anything_is_written(spark, tmp_path, capsys):
    places = ["--warehouse", tmp_path / "none", "--out", tmp_path / "out"]
    assert exit_status(*places) == 2 and "no warehouse here" in capsys.readouterr().err
    assert exit_status(*places, "--public", "--district", "1") == 2 and "--public" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_notebooks_are_committed_without_outputs():
    notebooks = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))
    assert len(notebooks) == 3
    assert not any(cell.get("outputs") for path in notebooks for cell in nbformat.read(path, 4).cells)
