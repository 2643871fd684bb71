import numpy as np
import pandas as pd
import pytest
from tests.in_memory import online_sheets

from scoreaudit.cli.validate import side_by_side
from scoreaudit.settings import Settings
from scoreaudit.studies.simulate.online.frames import simulate_online
from scoreaudit.studies.simulate.online.state import OnlineState
from scoreaudit.studies.validation.altered import shuffled
from scoreaudit.studies.validation.altered_sessions import BESIDE, COACHED, OPEN_ITEMS, coached
from scoreaudit.studies.validation.trials import run_trials

SHAPES = {
    "bank": {},
    "bank, final answers": {"first_answers": False, "times": False},
    "form as rows": {"adaptive": False},
    "form as strings": {"adaptive": False, "strings": True},
}


@pytest.fixture(scope="module", params=SHAPES.values(), ids=SHAPES)
def sheet(request):
    (sheet,) = online_sheets(simulate_online(OnlineState(seed=5, schools=6).honest(**request.param))).values()
    return sheet


def test_dealing_keeps_the_sessions_and_their_hours_and_each_students_answers(sheet):
    dealt = shuffled(sheet, np.random.default_rng(0))
    own = sheet.take(
        sheet.students.reset_index().set_index("student_id")["index"][dealt.students.student_id].to_numpy()
    )
    assert dealt.sessions.equals(sheet.sessions) and (dealt.met.sessions == sheet.met.sessions).all()
    assert (dealt.students.student_id != sheet.students.student_id).mean() > 0.98
    assert (dealt.met.points == own.met.points).all() and (dealt.met.items == own.met.items).all()
    for part in (slice(18), slice(18, None)):
        np.testing.assert_array_equal(dealt.met.times[:, part].min(axis=1), sheet.met.times[:, part].min(axis=1))


def test_a_copy_gains_only_in_its_session_and_mostly_by_changes(sheet):
    sessions = np.flatnonzero(np.bincount(sheet.met.sessions.ravel()) > 10 * 18)[:20]
    copies = coached(sheet, sessions, [COACHED, OPEN_ITEMS] * 10, np.random.default_rng(0))
    number = copies.students.school.to_numpy() - copies.students.school.min()
    real = sheet.met.take(
        np.concatenate([np.flatnonzero((sheet.met.sessions == each).any(axis=1)) for each in sessions])
    )
    met, bank = copies.met, sheet.forms.bank
    gained = met.points != real.points
    assert not set(copies.students.school_id) & set(sheet.students.school_id)
    assert (met.points == bank.max_points.to_numpy()[met.items])[gained].all()
    assert (real.sessions == sessions[number, None])[gained].all()
    assert np.bincount(number, gained.sum(axis=1)).min() > 0
    is_open = (bank.status == "constructed").to_numpy()[met.items]
    assert is_open[gained & (number % 2 == 1)[:, None]].all() and not is_open[gained].all()
    assert (met.responses != real.responses)[gained & ~is_open].all()
    assert (met.first_points == real.first_points)[~gained].all()
    if real.changed.any():
        assert 0.5 < (met.first_points < met.points)[gained].mean() < 1
    else:
        assert (met.first_points == -1).all()


def rates(schools, per_scenario):
    (bank,) = online_sheets(simulate_online(OnlineState(seed=6, schools=schools).honest())).values()
    trials = run_trials(bank, Settings(detectors="tampering,changes"), per_scenario)
    rows = pd.concat(trial["alarms"].merge(trial["traits"]) for trial in trials)
    return rows.groupby(["rule", "condition", "breakdown"], as_index=False).agg(rate=("alarm", "mean"))


def test_coaching_planted_in_a_banks_sessions_is_caught_and_the_others_are_not():
    found = rates(schools=30, per_scenario=14)
    rate = found.query("rule == 'sessions' and breakdown == 'all'").set_index("condition").rate
    assert rate[[COACHED, OPEN_ITEMS]].min() > 0.4
    assert rate[["as_delivered", "shuffled", BESIDE]].max() < 0.05
    assert {"room size", "achievement"} < set(found.breakdown[found.rule == "sessions"])
    assert "Percent of sessions" in side_by_side(found)


def test_a_bank_that_is_too_small_to_judge_says_so():
    assert side_by_side(rates(schools=1, per_scenario=1)).startswith("No room or session could be judged")
