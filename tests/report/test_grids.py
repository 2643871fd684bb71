from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from tests.analysing import sheets_of

from scoreaudit.detectors.steps import fit_models
from scoreaudit.report import plots
from scoreaudit.report.clusters import find_clusters
from scoreaudit.report.contents import gather_contents
from scoreaudit.report.evidence import gather_evidence
from scoreaudit.report.grids import Mark, cluster_grid, item_counts, room_grid, suspect_positions
from scoreaudit.report.pages.room import counts_to_chart
from scoreaudit.report.plots.charts import year_means
from scoreaudit.report.pseudonyms import Pseudonyms
from scoreaudit.settings import Settings

TEST = {"year": 2024, "grade": 4, "subject": "math"}
PSEUDONYMS = Pseudonyms(b"k" * 32)


def evidence_of(answers, keys, forms=""):
    rows = pd.DataFrame(TEST | {"school_id": "s", "answers": answers, "form": forms})
    (sheet,) = sheets_of(rows.assign(student_id=rows.index.astype(str)), pd.DataFrame(keys).assign(**TEST)).values()
    return next(gather_evidence(sheet, {}, {("s", ""): None}))[1]


def strings(grid):
    return ["".join(row) for row in grid.symbols]


def test_a_grid_worked_by_hand():
    room = evidence_of(["ABCDA", "ABDDB", "CBD.B", "C*D-C", "....."], {"key": ["ABCDA"]})
    grid = room_grid(room, PSEUDONYMS, [{"student_id": "2", "touched_chance": 0.9, "positions": [2, 3]}])
    assert grid.labels == [PSEUDONYMS(student) for student in "2013"]
    assert strings(grid) == ["1 1.1", "     ", "  1 1", "1*1 2"]
    assert (grid.marks == Mark.SHARED_WRONG).sum(axis=0).tolist() == [0, 0, 3, 0, 0]
    assert np.argwhere(grid.outlined).tolist() == [[0, 1], [0, 2]]
    assert strings(room_grid(room, PSEUDONYMS, letters=True)) == ["ABCDA", "ABDDB", "CBD.B", "C*D-C".replace("-", " ")]
    assert item_counts(room) is None  # there is no model, and none may be fitted on one room


def test_forms_are_lined_up_by_item():
    keys = {"form": list("xxxyyy"), "position": [1, 2, 3] * 2, "item_id": list("pqrrpq"), "key": list("ABCCAB")}
    pair = evidence_of(["ADD", "DAC"], keys, forms=["x", "y"])
    grid, matched = cluster_grid(pair, PSEUDONYMS, [(0, 1)], letters=True)
    assert strings(grid) == ["ADD", "ACD"] and matched[0].tolist() == [True, False, True]


def test_forms_are_charted_apart_only_where_their_suspect_items_differ():
    keys = {"form": list("xxxyyy"), "position": [1, 2, 3] * 2, "item_id": list("pqrrpq"), "key": list("ABCCAB")}
    room = replace(evidence_of(["ADD", "DAC"], keys, forms=["x", "y"]), right_chances=np.full((2, 3), 0.5))

    def marked(**positions):
        return {form: own.suspect.nonzero()[0].tolist() for form, own in counts_to_chart(room, positions).items()}

    assert marked() == {None: []}
    assert marked(x=[1], y=[2]) == {None: [0]}
    assert marked(x=[3], y=[3]) == {"x": [2], "y": [2]}


def test_suspect_items_are_found_where_forms_share_no_item():
    room = evidence_of(["ABC", "ABC", "CBA"], {"form": ["x", "y"], "key": ["ABC", "CBA"]}, forms=["x", "x", "y"])
    touched = [{"student_id": student, "touched_chance": 1, "positions": [2]} for student in "012"]
    counts = item_counts(replace(room, right_chances=np.full((3, 3), 0.5)), touched)
    assert np.flatnonzero(counts.suspect).tolist() == [1, 4]
    assert suspect_positions(room, touched) == {"x": [2], "y": [2]}
    stored = {"x": [3, 1], "y": [], "z": [2]}
    assert suspect_positions(room, touched, stored) == {"x": [1, 3]}
    by_account = item_counts(replace(room, right_chances=np.full((3, 3), 0.5)), touched, stored=stored)
    assert np.flatnonzero(by_account.suspect).tolist() == [0, 2]
    assert counts.right.tolist() == [2, 2, 2, 1, 1, 1] == (2 * counts.expected).tolist()


def test_right_and_wrong_alone_show_no_shared_option():
    grid = room_grid(evidence_of(["100", "100", "110"], {"key": ["111"]}), PSEUDONYMS, letters=True)
    assert strings(grid) == ["  x", " xx", " xx"] and not (grid.marks == Mark.SHARED_WRONG).any()


def test_a_grid_is_the_same_whatever_the_key(source):
    """Relabelling each item's options gives another key, so a grid that does not change says nothing of it."""
    contents, rng = gather_contents(source), np.random.default_rng(0)
    for room in contents.shown:
        sheets, touched = contents.evidence[room], contents.rows("tampering_students", **room._asdict())
        relabel = rng.permuted(np.tile(np.arange(4), (sheets.items.max() + 1, 1)), axis=1)
        options = np.where(sheets.options >= 0, relabel[sheets.items, np.maximum(sheets.options, 0)], sheets.options)
        drawn = [
            plots.answer_grid(room_grid(each, PSEUDONYMS, touched), room.year)
            for each in (sheets, replace(sheets, options=options, letters=options))
        ]
        assert drawn[0] == drawn[1]


def test_a_run_of_one_letter_does_not_tell_which_items_have_that_key():
    grid = room_grid(evidence_of(["C" * 12, "ABCDABDCBACD"], {"key": ["ABCDABDCBACD"]}), PSEUDONYMS)
    assert set(grid.marks[1]) == {Mark.FILLED_IN}


def test_expected_answers_add_up_over_a_tests_clear_rooms(source):
    sheet = source.sheets[2023, 4, "math"]
    clear = source.tables["classroom_findings"].query("year == 2023 and status == 'clear'")
    rooms = dict.fromkeys(zip(clear.school_id, clear.classroom_id, strict=True))
    found = gather_evidence(sheet, fit_models(sheet, Settings(detectors=("tampering",))), rooms)
    counts = [item_counts(room) for _, room in found]
    right, expected, answered = (
        sum(getattr(one, name) for one in counts) for name in ("right", "expected", "answered")
    )
    assert np.abs((right - expected) / answered).max() < 0.02


def test_a_pairs_marks_agree_with_its_row(source):
    clusters = find_clusters(gather_contents(source), PSEUDONYMS)
    checked = [(one, pair) for one in clusters for pair in one.pairs]
    for cluster, pair in checked:
        grid, matched = cluster_grid(cluster.students, PSEUDONYMS, [pair["rows"]])
        assert matched[pair["rows"][0]].sum() == pair["matches"]
        assert (grid.marks[pair["rows"][0]] == Mark.SHARED_WRONG).sum() == pair["wrong_matches"]
        assert grid.outlined.any() and not (grid.outlined & ~matched).any()
    assert len(checked) > 3


def test_a_pairs_page_leaves_out_the_cells_that_its_score_did(source):
    pairs = source.tables["copying_pairs"]
    contents = gather_contents(source.changed(copying_pairs=pairs.assign(left_out=[list(range(1, 11))] * len(pairs))))
    cluster = find_clusters(contents, PSEUDONYMS)[0]
    grid, matched = cluster_grid(cluster.students, PSEUDONYMS, [cluster.pairs[0]["rows"]])
    assert (grid.marks[:, :10] == Mark.FILLED_IN).all()
    assert matched.any() and not (matched | grid.outlined)[:, :10].any()


def test_means_follow_the_same_students():
    scores = np.array([[0, 1, np.nan], [2, 3, np.nan], [np.nan, 9, np.nan]])
    assert year_means(scores) == pytest.approx([1, 2, np.nan], nan_ok=True)
