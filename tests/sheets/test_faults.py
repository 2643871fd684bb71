"""Each fault in the data is named, and takes its room out of the analysis."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from tests import planted_faults as faults
from tests import real_data

from scoreaudit.sheets.history import link_scores
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State
from scoreaudit.warehouse.schema import ROOM, TEST, TestId


@pytest.fixture(scope="module")
def one_test():
    """With tampering and copying, which are no faults."""
    options = {"cheating_share": 0.15, "copier_share": 0.02, "forms": 2}
    state = simulate_state(State(seed=11, schools=60, years=1, grades=(4,), subjects=("math",), **options))
    return state.responses, state.keys


def test_cheating_is_no_fault(one_test):
    assert faults.found_in(*one_test)[1].empty


@pytest.mark.parametrize("plant", faults.IN_ROOMS, ids=lambda plant: plant.__name__)
def test_a_room_s_fault_is_named_and_only_that_room_is_left_out(one_test, plant):
    rows, truth = faults.in_rooms(one_test[0], [plant] * 20, np.random.default_rng(0))
    sheet, found = faults.found_in(rows, one_test[1])
    named = truth.merge(found, on=[*ROOM, "kind"])
    assert len(named) >= 19
    assert set(found.school_id + found.classroom_id.str.removesuffix("b")) <= set(truth.school_id + truth.classroom_id)
    left = sheet.students.astype(dict.fromkeys(ROOM, object)).merge(named[ROOM])
    assert left.answers.isna().all() and left.score.isna().all() and left.fault.notna().all()


def test_a_key_of_another_year_or_shifted_is_named_and_scores_stand(one_test):
    rows, keys = one_test
    rng = np.random.default_rng(0)
    wrong = {
        "another year's": keys.assign(key=["".join(rng.choice(list("ABCD"), 44)) for _ in keys.key]),
        "shifted by 1 from about position 1": faults.shifted_key(keys, rng),
        "shifted by 1 from about position 2[0-9]": keys.assign(key=keys.key.str[:24] + keys.key.str[25:] + "A"),
    }
    for cause, given in wrong.items():
        sheet, found = faults.found_in(rows, given)
        assert list(found.kind) == ["wrong_key"] * 2 and found.detail.str.contains(cause).all()
        assert not sheet.answered.any() and sheet.students.score.count() == rows.scale_score.count()


def test_one_pair_of_identical_sheets_is_a_fault_only_under_related_ids(one_test):
    rows, keys = one_test
    twin = rows.dropna(subset="answers").nsmallest(1, "scale_score")
    assert faults.found_in(pd.concat([rows, twin.assign(student_id="other")]), keys)[1].empty
    sheet, found = faults.found_in(pd.concat([rows, twin.assign(student_id="00" + twin.student_id.str.lower())]), keys)
    assert found[["kind", "n_left_out"]].values.tolist() == [["repeated_sheets", 2]]
    assert sheet.answered.sum() == rows.answers.count() - 1


def test_key_sheets_among_the_students(one_test):
    rows, keys = one_test
    scanned = rows.drop_duplicates(ROOM).head(5).assign(student_id="KEY", form=keys.form[0], answers=keys.key[0])
    sheet, found = faults.found_in(pd.concat([rows, scanned]), keys)
    assert list(found.kind) == ["key_sheet"] * 5
    assert set(sheet.students.student_id[sheet.students.fault.notna()]) == {"KEY"}


def test_a_code_for_an_absent_student_costs_the_room_nothing(one_test):
    rows, keys = one_test
    absent = rows.head(1).assign(student_id="absent", answers=None, scale_score=999)
    sheet, found = faults.found_in(pd.concat([rows, absent]), keys)
    assert found[["kind", "n_left_out"]].values.tolist() == [["score_code", 0]]
    assert (sheet.answered.sum(), sheet.students.score.count()) == (rows.answers.count(), rows.scale_score.count())


def test_years_link_across_lost_zeros_and_few_links_are_reported():
    now, before = TestId(2024, 4, "math"), TestId(2023, 3, "math")
    earlier = {before: pa.table({"student_id": ["007", "7", "012", "ab", "05", "005"], "score": np.arange(6.0)})}
    linked, doubts = link_scores(now, pa.chunked_array([["7", "12", "AB", "5"]]), earlier)
    np.testing.assert_array_equal(linked["prior:math"], [1, 2, 3, np.nan])
    assert [(kind, detail[:5]) for kind, detail in doubts] == [("ids_written_two_ways", "2 ids")]
    assert [kind for kind, _ in link_scores(now, pa.chunked_array([["x", "y", "7"]]), earlier)[1]] == ["few_links"]


@pytest.mark.parametrize("name", ["enem", "credential", "uganda"])
def test_real_answers_lose_no_room(shared, name):
    """Some of Uganda's classes share whole sheets, which is for the detectors to judge."""
    responses, keys = getattr(real_data, name)(shared)
    for _, rows in responses.groupby(TEST):
        sheet, _ = faults.found_in(rows.fillna({"school_id": "none"}), keys)
        assert sheet.students.fault.count() <= len(rows) / 1000
