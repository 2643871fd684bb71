"""A state's warehouse gives a reference, and a district's is judged against it."""

import shutil
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest
from tests.deliveries import table, versions

import scoreaudit
from scoreaudit.cli import main
from scoreaudit.pipeline.references import read_references
from scoreaudit.pipeline.steps import finished_steps
from scoreaudit.studies.named_pair import examine_pair
from scoreaudit.warehouse.opening import open_warehouse
from scoreaudit.warehouse.schema import TestId

TEST = TestId(2023, 4, "math")


def command(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(list(map(str, arguments)))
    return stopped.value.code


@pytest.fixture(scope="module")
def district(warehouse, state, tmp_path_factory):
    folder = tmp_path_factory.mktemp("district")
    rows = state.responses.query("year == 2023 and grade == 4")
    flagged = table(warehouse.root, "classroom_findings").query("year == 2023 and grade == 4").sort_values("p_value")
    rows[rows.school_id.isin(flagged.school_id.unique()[:4])].to_parquet(folder / "responses.parquet")
    state.items.to_csv(folder / "keys.csv", index=False)
    reference, root = folder / "reference.parquet", folder / "warehouse"
    assert command("reference", "--warehouse", warehouse.root, "--out", reference, "--year", 2023, "--grade", 4) == 0
    scoreaudit.run(folder / "responses.parquet", folder / "keys.csv", root, overrides=[f"references={reference}"])
    return SimpleNamespace(folder=folder, reference=reference, root=root, worst=flagged.iloc[0])


def test_a_handful_of_rooms_are_judged_and_reported(district, tmp_path):
    findings = table(district.root, "classroom_findings").set_index(["school_id", "classroom_id"])
    assert len(findings) < 20
    assert findings.status[district.worst.school_id, district.worst.classroom_id] == "flagged"
    assert table(district.root, "coverage").set_index("detector").reference["tampering"].endswith(str(TEST))
    assert district.reference.stat().st_mode & 0o077 == 0
    out = tmp_path / "report"
    assert command("report", "--warehouse", district.root, "--out", out, "--private", tmp_path / "private") == 0
    assert any("against a reference" in page.read_text() for page in out.glob("rooms/*.html"))


def test_a_reference_for_another_key_is_refused_and_nothing_is_written(district, state, tmp_path):
    state.items.assign(key=state.items.key.mask(state.items.position == 3, "AB")).to_csv(tmp_path / "keys.csv")
    before = versions(district.root)
    with pytest.raises(scoreaudit.InputError, match=rf"reference\.parquet: .*{TEST} is for other items, keys"):
        scoreaudit.run([], tmp_path / "keys.csv", district.root)
    assert versions(district.root) == before


def test_files_that_are_no_sound_reference_are_refused(spark, district, tmp_path):
    rows = pq.read_table(district.reference)
    pq.write_table(rows.set_column(0, "year", [[2024]]), tmp_path / "edited.parquet")
    (tmp_path / "short.parquet").write_bytes(district.reference.read_bytes()[:-100])
    for path in (*tmp_path.glob("*.parquet"), district.folder / "responses.parquet", district.folder / "keys.csv"):
        with pytest.raises(scoreaudit.InputError, match=f"{path.name}: it is damaged, or is no reference"):
            read_references(spark, [str(path)], {})
    with pytest.raises(scoreaudit.InputError, match="something here already"):
        scoreaudit.reference(district.root, district.reference)


@pytest.mark.slow
def test_its_content_decides_what_is_redone_and_other_commands_need_no_file(district, warehouse, tmp_path):
    root, moved = shutil.copytree(district.root, tmp_path / "warehouse"), tmp_path / "moved.parquet"
    shutil.copy(district.reference, moved)
    assert scoreaudit.run([], None, root, overrides=[f"references={moved}"]).tests_analysed == 0
    moved.unlink()

    pair = table(root, "copying_pairs").iloc[0]
    named = examine_pair(finished_steps(open_warehouse(root), TEST.__eq__), (pair.copier_id, pair.source_id))
    assert named.pair_score[0] == pytest.approx(pair.pair_score, rel=1e-3)
    assert command("validate", "--warehouse", root, "--rooms", 1) == 0
    assert table(root, "validation").query("rule == 'tampering' and breakdown == 'all'").n_alarms.sum() > 0
    scoreaudit.seal(root, tmp_path / "seal")
    assert scoreaudit.verify(tmp_path / "seal").agrees
    assert scoreaudit.erase(pair.copier_id, root).findings.rooms_clear > 0

    scoreaudit.reference(warehouse.root, moved, year=2023, grade=3, for_year=2030)
    summary = scoreaudit.run([], None, root)
    assert (summary.tests_analysed, summary.findings.rooms_clear) == (1, 0)
    assert any("No reference is used" in note for note in summary.notes)
