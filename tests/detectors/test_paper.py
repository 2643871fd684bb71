import importlib.util

import numpy as np
import pandas as pd
import pytest
from tests.analysing import analyse

from scoreaudit.settings import load_settings
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State
from scoreaudit.warehouse.schema import ROOM, TEST

PAPER_ONLY = load_settings(overrides=["detectors=paper"])


@pytest.fixture(scope="module")
def state():
    return simulate_state(State(seed=11, schools=50, items=24))


@pytest.fixture(scope="module")
def measures(state):
    return analyse(state.responses, state.keys, PAPER_ONLY)["classroom_measures"]


def test_measures_agree_with_the_baseline(shared, state, measures):
    spec = importlib.util.spec_from_file_location("paper_baseline", shared / "paper_baseline.py")
    baseline = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(baseline)
    scores, keys = baseline.standard_scores(state.responses), state.keys.set_index(TEST).key
    for test in [(2023, 4, "math"), (2024, 5, "reading")]:
        rows = state.responses[(state.responses[TEST] == list(test)).all(axis=1)]
        expected = baseline.measures(baseline.sample(rows, scores), keys[test], exact=True).set_index(ROOM)
        ours = measures[(measures[TEST] == list(test)).all(axis=1)].set_index(ROOM)
        assert list(ours.index) == list(expected.index)
        assert (ours["mode"] == ("full" if "next_gain" in expected else "same_year")).all()
        unmasked = ours.filled_endings == 0
        for name in expected.columns.intersection(["n_students", "log_m1", "m2", "m3", "m4", "gain", "next_gain"]):
            np.testing.assert_allclose(ours[name][unmasked], expected[name][unmasked], rtol=5e-3, err_msg=name)
        np.testing.assert_allclose(ours.score_rank, expected.score_rank)
        np.testing.assert_allclose(ours.answers_rank[unmasked], expected.answers_rank[unmasked], atol=0.04)


def test_row_order_changes_nothing(state, measures):
    shuffled = analyse(state.responses.sample(frac=1, random_state=0), state.keys, PAPER_ONLY)["classroom_measures"]
    pd.testing.assert_frame_equal(shuffled, measures)


def test_scores_alone_give_gains_and_the_score_index(state, measures):
    scores_only = analyse(state.responses.drop(columns="answers"), None, PAPER_ONLY)["classroom_measures"]
    columns = [*TEST, *ROOM, "gain", "next_gain", "score_index", "score_rank"]
    pd.testing.assert_frame_equal(scores_only[columns], measures[columns])
    assert scores_only.log_m1.isna().all()


def test_a_missing_year_makes_no_gain(state):
    tables = analyse(state.responses[state.responses.year != 2023], state.keys, PAPER_ONLY)
    assert tables["classroom_measures"].empty
    assert set(tables["coverage"].query("detector == 'paper'").reason) == {"no scores from the year before are on file"}


def test_without_the_tampering_detector_no_room_is_clear(state):
    findings = analyse(state.responses, state.keys, PAPER_ONLY)["classroom_findings"]
    assert len(findings) == state.responses.groupby([*TEST, *ROOM]).ngroups
    assert set(findings.status) == {"not_analysed"}


def test_a_filled_in_ending_is_reported_and_is_not_the_block(state):
    responses = state.responses.copy()
    room = (
        responses[(responses[TEST] == [2023, 4, "math"]).all(axis=1)].groupby(ROOM).filter(lambda rows: len(rows) > 22)
    )
    school, classroom = room[ROOM].iloc[0]
    rows = room.index[(room.school_id == school) & (room.classroom_id == classroom)]
    responses.loc[rows, "answers"] = responses.answers[rows].str[:-9] + "C" * 9

    def measured(*overrides):
        settings = load_settings(overrides=["detectors=paper", *overrides])
        found = analyse(responses, state.keys, settings, lambda test: test == (2023, 4, "math"))["classroom_measures"]
        return found.set_index(ROOM).loc[school, classroom]

    masked, unmasked = measured(), measured("paper.mask_filled_endings=false")
    assert masked.filled_endings == masked.n_students
    assert masked.block_end <= 15
    assert unmasked.block_answers == "CCCCCCC"
    assert unmasked.log_m1 < masked.log_m1 - 50
