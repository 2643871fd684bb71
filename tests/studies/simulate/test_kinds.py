import numpy as np
import pytest

from scoreaudit.stats.answers import NOT_PRESENTED, decode
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.kinds import ALL_CHEATS, ALL_UNUSUAL, EARLY_TOPIC, KINDS, SHARED_LEAK
from scoreaudit.studies.simulate.state import State
from scoreaudit.warehouse.schema import ROOM

PLAIN = State(
    seed=8, schools=150, years=1, grades=(3,), subjects=("math",), forms=2, not_presented=True, first_answers=True
).model_copy(update={"cheating_share": 0, "copier_share": 0, "good_teacher_share": 0})


def varied(**settings):
    return simulate_state(PLAIN.model_copy(update=settings))


def cells(simulated, column="answers"):
    return decode(simulated.responses[column], 44)


def by_place(simulated, column):
    return (
        simulated.items.pivot(index="form", columns="position", values=column).loc[simulated.responses.form].to_numpy()
    )


def right(simulated):
    return cells(simulated) == decode(simulated.responses.merge(simulated.keys, "left").key, 44)


def scenarios(simulated):
    return simulated.responses.merge(simulated.truth_rooms, "left").scenario.to_numpy()


@pytest.fixture(scope="module")
def plain():
    return simulate_state(PLAIN)


@pytest.fixture(scope="module")
def cheated():
    return varied(cheating_share=0.6, scenarios=tuple(ALL_CHEATS), leak_share=0.08)


def test_every_cheat_gains_what_an_agency_would_care_about(cheated):
    rooms = cheated.truth_rooms.query("cheating")
    gains = (rooms.points_gained / rooms.n_students).groupby(rooms.scenario).mean()
    assert set(gains.index) == {*ALL_CHEATS, SHARED_LEAK}
    assert gains.between(1.5, 4).all()
    assert (rooms.students_touched > 0).all()


def test_the_truth_has_each_sheets_changed_positions(plain, cheated):
    changed = cells(cheated) != cells(plain)
    truth = cheated.responses.merge(cheated.truth_students, "left")
    assert truth.positions.fillna("").tolist() == [" ".join(map(str, np.flatnonzero(row) + 1)) for row in changed]
    assert (truth.points_gained.fillna(0) == right(cheated).sum(axis=1) - right(plain).sum(axis=1)).all()
    assert ((cells(cheated) == NOT_PRESENTED) == (cells(plain) == NOT_PRESENTED)).all()


def test_only_cheating_that_erases_shows_in_first_answers(plain, cheated):
    changed, shows = cells(cheated) != cells(plain), cells(cheated) != cells(cheated, "first_answers")
    erased = np.isin(scenarios(cheated), [name for name, kind in KINDS.items() if kind.erased])[:, None]
    assert shows[changed & erased].mean() > 0.75
    assert (changed & ~erased).any() and not shows[changed & ~erased].any()


def test_a_leak_is_of_the_same_items_in_every_room_form_and_block(plain, cheated):
    leaked = (cells(cheated) != cells(plain)) & (scenarios(cheated) == SHARED_LEAK)[:, None]
    assert 8 <= len(set(by_place(cheated, "item_id")[leaked])) <= 12
    rooms = cheated.truth_rooms.query("scenario == @SHARED_LEAK")
    assert len(rooms) / len(cheated.truth_rooms) == pytest.approx(0.08, abs=0.01)
    assert 0.6 < rooms.students_touched.sum() / rooms.n_students.sum() < 0.8


def test_whole_districts_do_better_on_one_topic(plain):
    early = varied(early_topic_share=0.3)
    changed, rooms = cells(early) != cells(plain), early.truth_rooms
    assert right(early)[changed].all() and len(set(by_place(early, "topic")[changed])) == 1
    assert set((rooms.scenario == EARLY_TOPIC).groupby(rooms.district_id).mean()) == {0, 1}
    assert not rooms.cheating.any()


def test_unusual_rooms_are_honest_and_leave_no_more_erasures_than_others(plain):
    unusual = varied(unusual_share=0.5, unusual_kinds=tuple(ALL_UNUSUAL))
    rows, kind = unusual.responses.assign(points=right(plain).sum(axis=1)), scenarios(unusual)
    assert set(kind) == {"honest", *ALL_UNUSUAL}
    assert not unusual.truth_rooms.cheating.any() and not unusual.truth_students.answers_changed.any()
    heard, second = rows.accommodations.str.contains("read_aloud"), rows.language != "en"
    changed = (cells(unusual) != cells(plain)).any(axis=1)
    assert not changed[(kind == "honest") & ~heard & ~second].any()
    assert rows.assign(changed=changed).groupby(kind).changed.mean().drop("honest").min() > 0.25
    erasures = (cells(unusual) != cells(unusual, "first_answers")).sum(axis=1)
    assert erasures[kind != "honest"].mean() < 1.15 * erasures[kind == "honest"].mean()
    assert heard[kind == "read_aloud"].mean() > 0.7 and 0.02 < heard[kind == "honest"].mean() < 0.1
    assert second[kind == "second_language"].mean() > 0.6 and 0.05 < second[kind == "honest"].mean() < 0.15
    assert rows.points[kind == "top_school"].mean() > rows.groupby(ROOM).points.mean().quantile(0.8)
    assert "accommodations" not in plain.responses


def test_an_honest_gain_partly_lasts_and_a_cheats_does_not():
    two_years = {"years": 2, "grades": (3, 4), "forms": 1, "schools": 50}
    control = varied(**two_years).responses
    for settings, lasting in [({"early_topic_share": 1}, True), ({"leak_share": 1}, False)]:
        rows = varied(**two_years, **settings).responses
        gain = (rows.scale_score - control.scale_score).groupby([rows.year, rows.grade]).mean()
        # Third graders are new, and fourth graders had it last year too.
        assert (gain[2023, 4] > 1.2 * gain[2022, 4]) == lasting


@pytest.mark.parametrize("seed", range(3))
def test_every_kind_works_in_the_smallest_rooms_and_tests(seed):
    tiny = {"seed": seed, "schools": 50, "room_size": 3, "items": 10, "options": 2, "forms": 3, "several_marks": True}
    kinds = {"scenarios": tuple(ALL_CHEATS), "unusual_kinds": tuple(ALL_UNUSUAL)}
    rows = varied(**tiny, **kinds, cheating_share=0.4, unusual_share=1, leak_share=0.1).responses
    assert rows.answers.str.fullmatch(r"[AB.*-]{10}").all()
