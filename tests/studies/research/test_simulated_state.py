"""From answer sheets to the paper's tables, on one small simulated state."""

import numpy as np
import pandas as pd
import pytest
from tests.analysing import sheets_of
from tests.benchmarks import study_research as study

from scoreaudit.errors import InputError
from scoreaudit.settings import Settings
from scoreaudit.studies.research.formulas import parse_formula
from scoreaudit.studies.research.incentives import incentives
from scoreaudit.studies.research.patterns import patterns
from scoreaudit.studies.research.retest_scores import planned_students, with_retests
from scoreaudit.studies.research.retests import KEYS, plan_retest, retest_rooms
from scoreaudit.studies.research.rooms import summary_statistics
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State
from scoreaudit.warehouse.schema import TestId

STATE = State(seed=21, schools=200, subjects=("math",), cheating_share=0.03, policy_effect=0.05, retests=True)


@pytest.fixture(scope="module")
def simulated():
    return simulate_state(STATE)


@pytest.fixture(scope="module")
def tables(simulated):
    return study.run(simulated)


def test_the_mixture_finds_most_of_what_was_planted(tables):
    found = study.headline_prevalence(tables["rooms"]).loc["mixture"]
    assert (found.estimate / found.planted).between(0.65, 1.2).all()


def test_the_papers_estimate_is_about_zero_on_shuffled_rooms(simulated):
    rooms = study.run(study.shuffled(simulated, 0), Settings(detectors="paper"), lambda test: test[:2] == (2023, 4))
    found = study.headline_prevalence(rooms["rooms"]).loc["paper"]
    assert (found.estimate.abs() < 1).all()


def test_a_policy_and_persistence_are_recovered(simulated, tables):
    rooms = study.variables_of(simulated, tables)
    policy = incentives(rooms, ["mixture"], [parse_formula("probation | year")]).iloc[0]
    assert policy.ci_low > 0 and abs(policy.estimate - STATE.policy_effect) < 3 * policy.std_error
    history = patterns(rooms, ["mixture"]).iloc[-1]
    assert history.ci_low > 0 and abs(history.estimate - STATE.persistence) < 3 * history.std_error


def test_derived_variables_are_right(simulated, tables):
    rooms = study.variables_of(simulated, tables)
    expected = simulated.responses.groupby(KEYS).free_lunch.mean()
    np.testing.assert_allclose(rooms.share_free_lunch_1, expected)
    assert (rooms.mixed_grade == rooms.classroom_id.str.endswith("99")).all()
    assert summary_statistics(rooms).set_index("variable")["mean"]["probation"] == rooms.probation.mean()


def test_the_retest_groups_fall_in_the_papers_order(simulated, tables):
    plan, groups, drops = study.retest(simulated, tables, seed=0, budget=100)
    assert len(plan) == 100 and not plan.duplicated(KEYS).any()
    gains = groups[groups.subject.isna()].set_index(["period", "group_name"]).gain
    assert list(gains["test_to_retest"].sort_values().index[:2]) == ["likely_cheaters", "suspect_without_gains"]
    assert list(gains["prior_to_retest"].sort_values().index[[0, -1]]) == ["suspect_without_gains", "large_gains"]
    assert drops.groupby("group_name")["drop"].mean().idxmax() == "likely_cheaters"


def test_a_plan_depends_on_its_seed_and_not_on_row_order(tables):
    rooms = tables["rooms"].query("year == 2024 and gain == gain")
    plan = plan_retest(rooms, 20, 1, "paper")
    assert plan.group_name.value_counts().tolist() == [8, 4, 4, 4]
    assert plan.equals(plan_retest(rooms[::-1], 20, 1, "paper"))
    assert not plan.equals(plan_retest(rooms, 20, 2, "paper"))
    assert len(plan_retest(rooms, 10**6, 1, "ours")) == len(rooms)


def test_honest_rooms_rarely_drop_significantly_whatever_their_size():
    rng = np.random.default_rng(0)
    plan = pd.DataFrame({"year": 2024, "grade": 4, "subject": "math", "school_id": "1", "classroom_id": range(4000)})
    plan = plan.assign(group_name=np.tile(["random", "likely_cheaters"], 2000), suspect_answers=False)
    room = np.repeat(plan.index, rng.integers(4, 40, 4000))
    students = (
        plan.loc[room]
        .reset_index()
        .assign(score=0, retest=rng.normal(0, 0.1, 4000)[room] + rng.normal(0, 0.5, len(room)))
    )
    rooms = retest_rooms(plan, students)
    assert (rooms.p_value < 0.05).groupby(rooms.n_retested < 15).mean().between(0.03, 0.07).all()


@pytest.mark.parametrize("without", [[], ["scale_score"]])
def test_retest_rows_are_put_on_the_tests_scale_or_accounted_for(simulated, without):
    rows = simulated.responses.query("year == 2024 and grade == 4").drop(columns=without)
    sheet = sheets_of(rows, simulated.keys)[TestId(2024, 4, "math")]
    students = planned_students(sheet, rows[KEYS].head(1))
    retests = students[["student_id", "subject"]].assign(retest_score=students.reported.to_numpy()[::-1])
    extra = pd.DataFrame({"student_id": ["x", "y"], "subject": "math", "retest_score": [200, None]})
    matched, fates = with_retests(students, pd.concat([retests, retests.head(1), extra], ignore_index=True), "f")
    np.testing.assert_allclose(matched.retest, students.score[::-1])
    assert fates == {"used": len(students), "without a score": 1, "repeated": 1, "not in a planned room": 1}
    with pytest.raises(InputError, match="another scale"):
        with_retests(students, retests.assign(retest_score=1000), "f")
    with pytest.raises(InputError, match="another score"):
        with_retests(students, pd.concat([retests, retests.assign(retest_score=1)], ignore_index=True), "f")
