import numpy as np
import pytest
from tests.analysing import rates_of, sheets_of

from scoreaudit.settings import Settings
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State
from scoreaudit.studies.validation.altered import PLANTED, planted, shuffled
from scoreaudit.studies.validation.trials import run_trials


@pytest.fixture(scope="module")
def state():
    return simulate_state(State(seed=41, schools=100, subjects=("math",), forms=2, first_answers=True))


@pytest.fixture(scope="module")
def sheet(state):
    return sheets_of(state.responses, state.items)[2023, 4, "math"]


def test_shuffling_keeps_the_rooms_and_the_students(sheet):
    dealt = shuffled(sheet, np.random.default_rng(0))
    assert dealt.rooms.equals(sheet.rooms)
    assert sorted(dealt.students.answers) == sorted(sheet.students.answers)
    assert (dealt.students.student_id != sheet.students.student_id).mean() > 0.99


def test_only_a_good_teachers_gain_lasts_and_only_tampering_leaves_changes(sheet):
    real = sheet.take(sheet.room == 5)
    for scenario, lasting in [("any_6_for_50", 0), ("good_teacher", 0.5)]:
        copy = planted(sheet, np.array([5]), [scenario], np.random.default_rng(0))
        points = copy.answers.right.sum(axis=1) - real.answers.right.sum(axis=1)
        gain = copy.students.score - real.students.score
        assert points.max() == 6
        assert ((points > 0) == (gain > 0)).all()
        next_gain = (copy.students["next:math"] - real.students["next:math"]).dropna()
        np.testing.assert_allclose(next_gain, lasting * gain[next_gain.index], atol=1e-9)
        assert copy.students.first_answers.equals(real.students.first_answers) == (scenario != "good_teacher")


def test_the_rates_tell_the_detectors_apart(state):
    settings = Settings(detectors="paper,tampering,copying")
    counts = rates_of(state.responses, state.items, settings, 12, tests=lambda test: test == (2023, 4, "math"))
    overall = counts[counts.breakdown == "all"].set_index(["rule", "condition"])
    rate = overall.n_alarms / overall.n_rooms
    assert set(rate["tampering"].index) == {"as_delivered", "shuffled", *PLANTED}
    assert rate["tampering"][["shuffled", "copier"]].max() == 0
    assert rate["tampering"]["slips_8_for_50"] > 0.8 > rate["paper"]["slips_8_for_50"]
    assert rate["copying"]["copier"] > rate["copying"]["shuffled"]
    by_trait = counts.query("rule == 'tampering' and condition == 'shuffled'").groupby("breakdown").n_rooms.sum()
    assert {"room size", "achievement", "sex=F", "free_lunch=1"} < set(by_trait.index)
    assert by_trait.nunique() == 1


def test_a_planted_sheet_may_have_a_number_wrong_that_no_real_one_has(sheet):
    middling = sheet.take((np.abs(sheet.answers.right.mean(axis=1) - 0.5) < 0.15) & (sheet.room < 60))
    trials = run_trials(middling, Settings(detectors="copying"), rooms_per_scenario=1)
    assert {"as_delivered", "shuffled", "copier"} < {name for trial in trials for name in trial["traits"].condition}
