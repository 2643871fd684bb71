import re

import numpy as np
import pandas as pd
import pytest
from tests.report.reading import everything_in, read_csv

from scoreaudit.report.public import write_public_report
from scoreaudit.report.suppression import TOTAL, publishable


def parts_of(*rows):
    return pd.DataFrame(rows, columns=["district", "grade", "students"]).assign(year=2024, subject="math")


def test_a_small_cell_takes_the_next_smallest_with_it():
    shown = publishable(parts_of(("a", 3, 9), ("b", 3, 10), ("c", 3, 50)), ["district"])
    assert shown == {TOTAL, ("district", "c")}


def test_two_small_cells_must_not_add_up_to_a_small_remainder():
    assert publishable(parts_of(("a", 3, 2), ("b", 3, 2), ("c", 3, 50)), ["district"]) == {TOTAL}
    assert ("district", "c") in publishable(parts_of(("a", 3, 6), ("b", 3, 6), ("c", 3, 50)), ["district"])


def test_one_breakdown_cannot_be_subtracted_from_another():
    """Grade 8 less district b would give district a, though each breakdown alone is safe."""
    parts = parts_of(("a", 8, 4), ("b", 8, 90), ("c", 3, 20), ("d", 3, 8), ("e", 3, 300))
    shown = publishable(parts, ["district", "grade"])
    assert not {("grade", 8), ("district", "b")} <= shown and ("district", "e") in shown


def test_the_same_few_children_in_many_years_are_still_few():
    parts = pd.concat(parts_of(("a", 3, 6), ("b", 3, 40), ("c", 3, 50)).assign(year=year) for year in range(2020, 2025))
    assert publishable(parts, ["district"]) == {TOTAL, ("district", "c")}


def test_a_barred_cell_is_guarded_whether_or_not_it_is_zero():
    others = [("b", 3, 40), ("c", 3, 50)]
    for parts in (parts_of(*others), parts_of(("a", 3, 25), *others)):
        assert publishable(parts, ["district"], barred=[("district", "a")]) == {TOTAL, ("district", "c")}


@pytest.mark.parametrize("seed", range(25))
def test_no_small_cell_can_be_solved_for(seed):
    rng, breakdowns = np.random.default_rng(seed), ["district", "grade", "year"]
    parts = pd.DataFrame(
        {name: rng.integers(levels, size=14) for name, levels in zip(breakdowns, (8, 4, 2), strict=True)}
    )
    parts = parts.drop_duplicates().assign(subject="math", students=lambda rows: rng.choice([2, 7, 30], len(rows)))
    cells = {(name, level): parts[name] == level for name in breakdowns for level in parts[name].unique()}
    known = [cells.get(cell, parts.students > 0) for cell in publishable(parts, breakdowns)]
    assert known
    for members in cells.values():
        if parts.students[members].sum() < 10:
            with_it, without = (np.linalg.matrix_rank(np.array(rows, float)) for rows in ([*known, members], known))
            assert with_it > without


def test_the_public_report_holds_totals_and_nothing_else(source, tmp_path):
    write_public_report(source, tmp_path)
    texts, rooms = everything_in(tmp_path), source.tables["classroom_findings"]
    assert sorted(texts) == [".scoreaudit-files.json", "index.html", "totals.csv", "totals.xlsx"]
    assert not re.search(r"pupil|east0|west0|Mary|A &amp; B|[A-Z]{5}-[A-Z]{5}", "".join(texts.values()))
    totals = read_csv(tmp_path / "totals.csv").set_index("level")
    assert totals.rooms_flagged[""] == str((rooms.status == "flagged").sum())
    assert totals.rooms_clear["east-district"] == str(len(rooms.query("status == 'clear' & district_id < 'f'")))


def test_a_district_of_one_school_is_withheld_with_another(source, tmp_path):
    rooms = source.tables["classroom_findings"]
    tiny = rooms.assign(district_id=rooms.district_id.mask(rooms.index == rooms.status.eq("flagged").idxmax(), "tiny"))
    write_public_report(source.changed(classroom_findings=tiny, copying_rooms=[], copying_pairs=[]), tmp_path)
    districts = read_csv(tmp_path / "totals.csv").query("breakdown == 'District'").set_index("level").iloc[:, 1:]
    assert set(districts.loc["tiny"]) == {"withheld"}
    assert districts[["rooms_flagged", "rooms_clear"]].eq("withheld").sum().tolist() == [2, 2]
    assert districts.students_in_flagged_pairs["east-district"] == "not analysed"
