import numpy as np
import pandas as pd
import pytest

from scoreaudit.errors import InputError
from scoreaudit.stats.answers import decode
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State, read_state
from scoreaudit.warehouse.schema import ROOM, TEST

STATE = State(seed=5, schools=100, first_answers=True, seconds=True, retests=True)
SMALL = State(seed=6, schools=30, years=1, grades=(3,), subjects=("math",))


@pytest.fixture(scope="module")
def simulated():
    return simulate_state(STATE)


def right(simulated, column="answers"):
    keys = simulated.responses.merge(simulated.keys, how="left").key
    return decode(simulated.responses[column], 44) == decode(keys, 44)


def test_rows_are_in_the_default_layout(simulated):
    rows = simulated.responses
    assert rows.notna().all().all() and not rows.duplicated([*TEST, "student_id"]).any()
    assert rows.answers.str.fullmatch(r"[A-D.]{44}").all()
    assert rows.groupby("classroom_id").school_id.nunique().max() == 100
    assert rows.groupby("teacher_id").year.nunique().max() == 3
    assert (
        rows.groupby([*TEST, *ROOM])
        .size()
        .equals(simulated.truth_rooms.set_index([*TEST, *ROOM]).n_students.sort_index())
    )


def test_scores_are_as_reliable_and_stable_as_real_ones(simulated):
    rows = simulated.responses
    cells = right(simulated)[(rows[TEST] == [2023, 4, "math"]).all(axis=1)]
    assert 0.86 < 44 / 43 * (1 - cells.var(axis=0).sum() / cells.sum(axis=1).var()) < 0.92
    scores = rows[rows.subject == "math"].pivot(index="student_id", columns="year", values=["scale_score", "grade"])
    third_graders = scores[scores.grade[2022] == 3]
    assert 0.76 < third_graders.scale_score[2022].corr(third_graders.scale_score[2023]) < 0.85
    assert 0.005 < (third_graders.grade[2023] == 3).mean() < 0.03


def test_classmates_share_wrong_options_a_little_more_than_strangers():
    simulated = simulate_state(SMALL.honest().model_copy(update={"schools": 100}))
    wrong = np.where(right(simulated), -1, decode(simulated.responses.answers, 44))
    rooms = simulated.responses.groupby(ROOM).ngroup().to_numpy()
    counts = np.stack([pd.DataFrame(wrong == option).groupby(rooms).sum() for option in range(4)])
    totals = counts.sum(axis=0)
    classmates = (counts * (counts - 1)).sum(axis=(0, 1)) / (totals * (totals - 1)).sum(axis=0)
    strangers = ((counts.sum(axis=1) / totals.sum(axis=0)) ** 2).sum(axis=0)
    assert 0.01 < (classmates - strangers).mean() < 0.03


def test_the_truth_names_exactly_the_students_who_differ_from_the_honest_state():
    state = SMALL.model_copy(update={"cheating_share": 0.3, "copier_share": 0.0})
    cheated, honest = simulate_state(state), simulate_state(state.honest().model_copy(update={"good_teacher_share": 0}))
    rows = cheated.responses.assign(
        differs=cheated.responses.answers != honest.responses.answers,
        gained=right(cheated).sum(1) - right(honest).sum(1),
    )
    rooms = cheated.truth_rooms.join(rows.groupby(ROOM)[["differs", "gained"]].sum(), on=ROOM)
    rooms = rooms[rooms.scenario != "good_teacher"]
    assert rooms.cheating.sum() > 10
    assert rooms.differs.equals(rooms.students_touched) and rooms.gained.equals(rooms.points_gained)


def test_copiers_match_their_sources(simulated):
    answers, pairs = simulated.responses.set_index([*TEST, "student_id"]).answers, simulated.truth_copiers
    copier, source = (
        decode(answers[pd.MultiIndex.from_frame(pairs[[*TEST, who]])], 44) for who in ("copier_id", "source_id")
    )
    matches = (copier == source).mean(axis=1)
    assert (matches >= pairs.share_copied).mean() > 0.98 and matches.mean() > 0.6


def test_the_four_standard_error_rule_catches_most_tampering_but_not_all(simulated):
    rows = simulated.responses.assign(changes=(right(simulated) & ~right(simulated, "first_answers")).sum(axis=1))
    rooms = simulated.truth_rooms.join(rows.groupby([*TEST, *ROOM]).changes.mean(), on=[*TEST, *ROOM])
    caught = rooms.changes > rows.changes.mean() + 4 * rows.changes.std() / np.sqrt(rooms.n_students)
    assert 0.035 < rooms.cheating.mean() < 0.055
    assert 0.78 < caught[rooms.cheating].mean() < 0.93 and caught[~rooms.cheating].mean() < 0.005


def test_a_retest_takes_away_a_cheats_gain_and_leaves_a_good_teachers(simulated):
    rows = simulated.responses.merge(simulated.retests).merge(simulated.truth_rooms[[*TEST, *ROOM, "scenario"]])
    change = (rows.retest_score - rows.scale_score).groupby(rows.scenario).mean()
    assert change["any_6_for_50"] < change["honest"] - 5
    assert change["good_teacher"] > change["honest"] - 2.5


def test_switches_leave_the_answers_alone():
    switched = SMALL.model_copy(update={"first_answers": True, "seconds": True, "retests": True})
    assert simulate_state(switched).responses.answers.equals(simulate_state(SMALL).responses.answers)


def test_forms_hold_the_same_items_and_leaked_items_are_right_and_fast():
    switches = {"forms": 3, "several_marks": True, "not_presented": True, "compromised_items": 10, "seconds": True}
    simulated = simulate_state(SMALL.model_copy(update=switches))
    items, rows = simulated.items, simulated.responses
    assert items.groupby("item_id").key.nunique().tolist() == [1] * 44
    assert items.groupby("form").item_id.sum().nunique() == 3
    assert set("".join(rows.answers)) == set("ABCD.*-")
    leaked = items.pivot(index="form", columns="position", values="compromised").loc[rows.form].to_numpy()
    knew = rows.student_id.isin(simulated.truth_students.query("preknowledge").student_id).to_numpy()[:, None]
    seconds = np.stack(rows.seconds)
    assert right(simulated)[leaked & knew].mean() > 0.85
    assert np.nanmedian(seconds[leaked & knew]) < 0.6 * np.nanmedian(seconds[leaked & ~knew])


@pytest.mark.parametrize("seed", range(8))
def test_the_smallest_state_works(seed):
    state = State(seed=seed, schools=1, rooms_per_grade=1, room_size=3, items=10, options=2, grades=(0,), seconds=True)
    assert len(simulate_state(state).responses) > 0


@pytest.mark.parametrize(
    "setting", ["shcools=3", "schools=0", "grades=3,5", "scenarios=all", "unusual_kinds=odd", "subjects=a,A", "years"]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=setting.partition("=")[0]):
        read_state(State, [setting])
