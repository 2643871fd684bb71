import numpy as np
import pandas as pd
import pytest
from tests.in_memory import online_sheets

from scoreaudit.errors import InputError
from scoreaudit.sheets.met import SESSION
from scoreaudit.studies.simulate.online.frames import simulate_online
from scoreaudit.studies.simulate.online.state import OnlineState
from scoreaudit.studies.simulate.state import read_state

STATE = OnlineState(seed=3, schools=40)
SHARES = {f"{name}_share": 0.08 for name in (*STATE.session_shares, "proctor", "class")} | {"scribe_share": 0.5}


def cells(simulated):
    truth = simulated.truth_sessions[[*SESSION, "part", "kind", "scenario", "shown"]]
    items = simulated.keys.merge(simulated.truth_items)[["item_id", "key", "max_points", "topic", "type", "b"]]
    return simulated.responses.merge(truth, "left").merge(items, "left")


@pytest.fixture(scope="module")
def honest():
    return simulate_online(STATE.honest())


@pytest.fixture(scope="module")
def cheated():
    return simulate_online(STATE.honest(**SHARES))


def test_items_are_chosen_for_the_student_within_a_quota_and_never_twice(honest):
    rows = cells(honest)
    assert not rows.duplicated(["student_id", "item_id"]).any()
    assert (rows[rows.type == "choice"].groupby(["student_id", "topic"]).size().groupby("topic").nunique() == 1).all()
    assert rows.max_points[rows.type != "choice"].sum() / rows.max_points.sum() == pytest.approx(1 / 3, abs=0.02)
    late = rows[rows.position > 18].groupby("student_id")[["b", "scale_score"]].mean()
    assert late.b.corr(late.scale_score) > 0.85
    assert rows.item_id.value_counts().max() < 0.45 * rows.student_id.nunique()
    keyed = rows[rows.type != "rubric"]
    assert ((keyed.response == keyed.key) == (keyed.points == keyed.max_points)).all()


def test_an_honest_state_has_untidy_sessions_in_school_hours(honest):
    rows, sessions = cells(honest), honest.truth_sessions
    assert not sessions.cheating.any() and honest.truth_copiers.empty
    assert set(sessions.n_students[sessions.kind == "scribe"]) == {1}
    begun = rows.groupby(["school_id", "part", "kind"]).answered_at.min().unstack().dropna(subset="make_up")
    assert (begun.make_up - begun.regular > pd.Timedelta(days=4)).all()
    assert 0.1 < (rows[rows.kind == "regular"].groupby(SESSION).classroom_id.nunique() > 1).mean() < 0.5
    assert 0.3 < (rows.groupby("student_id").proctor_id.nunique() > 1).mean() < 0.8
    assert rows.answered_at.dt.hour.between(7, 15).all() and rows.answered_at.dt.day_of_week.max() == 4
    assert (rows.points > rows.first_points).sum() > 2 * (rows.points < rows.first_points).sum() > 0
    assert 0.005 < (rows.seconds < 5).mean() < 0.04


def test_coaching_changes_what_is_served_next_and_only_to_those_who_are_helped(honest, cheated):
    before, after = cells(honest), cells(cheated)
    is_helped = after.student_id.isin(cheated.truth_students.query("points_gained > 0").student_id)
    answers = ["item_id", "response", "points", "first_points", "scale_score"]
    assert after[answers][~is_helped].equals(before[answers][~is_helped])
    assert (after.b - before.b)[is_helped & (after.position > 18)].mean() > 0.15
    assert (after.scale_score - before.scale_score)[is_helped].mean() > 20
    totals = {
        getattr(cheated, f"truth_{name}").points_gained.sum() for name in ("sessions", "rooms", "students", "proctors")
    }
    assert len(totals) == 1
    assert set(cheated.truth_sessions.scenario) == {"honest", *(name.removesuffix("_share") for name in SHARES)}


def test_help_shows_as_changes_where_the_truth_says_so(cheated):
    rows = cells(cheated).eval("to_right = points == max_points > first_points").query("scenario != 'honest'")
    rates = rows.groupby("shown").to_right.mean()
    assert rates[True] > 4 * rates[False]
    by_type = rows[rows.shown].groupby(["scenario", "type"]).to_right.mean().unstack()
    assert by_type.rubric["open_items"] > 0.2 > 0.03 > by_type.choice["open_items"]
    assert by_type.choice["choice_items"] > 2 * by_type.rubric["choice_items"]


def test_rubric_and_typed_items_give_the_points_that_multiple_choice_does():
    state = STATE.honest(open_items_share=0.25, choice_items_share=0.25, times=False, first_answers=False)
    sums = simulate_online(state).truth_sessions.groupby("scenario")[["points_gained", "n_students"]].sum()
    gains = sums.points_gained / sums.n_students
    assert gains["open_items"] == pytest.approx(gains["choice_items"], rel=0.2)


def test_the_clock_shows_each_event(cheated):
    rows = cells(cheated)
    assert set(rows.scenario[rows.answered_at.dt.hour >= 18]) == {"after_hours"}
    rows["time"] = (rows.answered_at - rows.groupby(SESSION).answered_at.transform("min")).dt.total_seconds()
    apart = rows.groupby(["scenario", *SESSION, "position"]).time.std().groupby("scenario").median()
    assert apart["in_step"] < 5 and apart["honest"] > 60
    changes = rows[rows.points > rows.first_points].groupby(["scenario", *SESSION]).time
    assert changes.median()["reopened"].median() > 18 * 3600
    assert (changes.quantile(0.75) - changes.quantile(0.25))["bunched"].median() < 360


@pytest.mark.parametrize("adaptive", [True, False])
def test_a_copier_gives_the_sources_response_a_moment_later(adaptive):
    simulated = simulate_online(STATE.honest(schools=5, copier_share=0.1, adaptive=adaptive))
    rows, pairs = simulated.responses, simulated.truth_copiers
    both = pairs.merge(rows, left_on="copier_id", right_on="student_id").merge(
        rows, left_on=["source_id", "item_id"], right_on=["student_id", "item_id"]
    )
    follows = (both.response_x == both.response_y) & (both.answered_at_x - both.answered_at_y).dt.seconds.between(2, 41)
    counts = follows.groupby(both.copier_id).agg(["size", "sum"]).loc[pairs.copier_id]
    assert len(pairs) > 10 and counts["size"].tolist() == pairs.items_in_common.tolist()
    assert (counts["sum"].to_numpy() >= pairs.items_copied).all()


def test_a_fixed_form_is_the_same_as_strings_and_as_rows():
    states = (STATE.honest(**SHARES, schools=5, adaptive=False, strings=strings) for strings in (False, True))
    (rows,), (strings,) = (online_sheets(simulate_online(state)).values() for state in states)
    assert rows.sessions.equals(strings.sessions) and rows.students.answers.equals(strings.students.answers)
    for name in ("items", "points", "first_points", "sessions"):
        np.testing.assert_array_equal(getattr(rows.met, name), getattr(strings.met, name))


@pytest.mark.parametrize(
    "settings",
    [
        {"items": 12, "bank": 36, "parts": 4, "room_size": 5, "copier_share": 0.3, "subjects": "math,reading"},
        {"choice_items_share": 1, "parts": 1, "history": False, "vendor_parameters": False},
    ],
)
def test_extreme_settings_give_every_student_a_whole_test(settings):
    state = STATE.honest(schools=1, **settings)
    rows = simulate_online(state).responses
    assert (rows.groupby(["subject", "student_id"]).item_id.nunique() == state.items).all()
    assert rows.points.min() == 0 and rows.answered_at.notna().all()


@pytest.mark.parametrize("setting", ["bank=50", "strings=true", "cheating_part=3", "coached_share=1", "years=2"])
def test_impossible_settings_are_refused(setting):
    with pytest.raises(InputError, match="simulate: "):
        read_state(OnlineState, [setting])
