"""Leaks, unusual honest rooms, other cheats, and the account of a finding. The product's steps, off Spark."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from tests import real_data
from tests.in_memory import sheet_from

from scoreaudit.detectors.ability import SHARED, honest_models, sittings
from scoreaudit.detectors.base import Work
from scoreaudit.detectors.findings import LOW_SENSITIVITY
from scoreaudit.detectors.steps import RESULT_TABLES
from scoreaudit.settings import Settings
from scoreaudit.stats.irt.other_scores import fit_other_scores
from scoreaudit.stats.tampering.score import score_tampering
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.kinds import ALL_UNUSUAL, EARLY_TOPIC, SHARED_LEAK
from scoreaudit.studies.simulate.state import State
from scoreaudit.studies.validation.trials import Analysis
from scoreaudit.warehouse.schema import ROOM

SETTINGS = Settings(detectors="tampering,changes")
TEST = {"year": 2023, "grade": 4, "subject": "math"}
WANTED = ("classroom_findings", "tampering_students", "shared_patterns", "sensitivity")


def simulated(seed, schools=80, **switches):
    return simulate_state(State(seed=seed, schools=schools, years=2, grades=(3, 4), subjects=("math",), **switches))


def judged(state, responses=None, settings=SETTINGS):
    """The findings with the truth, and the other tables."""
    sheet = sheet_from(state.responses if responses is None else responses, state.items, TEST.values())
    results = Analysis(sheet, settings).judge()
    tables = {name: RESULT_TABLES[name].conform(results[name].assign(**TEST)).to_pandas() for name in WANTED}
    rooms = tables["classroom_findings"].merge(state.truth_rooms, on=[*TEST, *ROOM], suffixes=("", "_true"))
    return rooms.assign(flagged=rooms.status == "flagged"), tables


@pytest.mark.parametrize("share", [0.04, 0.15])
def test_rooms_that_share_a_leak_are_flagged_and_reported_together(share):
    state = simulated(31, cheating_share=0, leak_share=share)
    rooms, tables = judged(state)
    leaks = rooms[rooms.scenario == SHARED_LEAK]
    assert leaks.flagged.mean() > 0.85
    assert rooms.flagged.sum() <= len(leaks) + 2
    assert set(leaks[leaks.flagged].pattern) == {"leak"}
    (pattern,) = tables["shared_patterns"].itertuples()
    assert pattern.n_rooms == (rooms.shared_pattern == pattern.shared_pattern).sum() >= leaks.flagged.sum()
    planted = {f"i{int(position):03d}" for positions in leaks.positions for position in positions.split()}
    assert len(planted ^ set(pattern.items)) <= 2


@pytest.mark.parametrize("has_topics", [True, False])
def test_a_district_that_teaches_a_topic_early_is_no_leak(has_topics):
    state = simulated(32, cheating_share=0, early_topic_share=0.3)
    rooms, tables = judged(state if has_topics else replace(state, items=state.items.drop(columns="topic")))
    assert (rooms.scenario == EARLY_TOPIC).sum() > 20
    assert not rooms.flagged.any()
    assert tables["shared_patterns"].empty


def test_a_large_room_cannot_vouch_for_itself():
    state = simulated(33, schools=25, cheating_share=0)
    rows = state.responses.copy()
    key = state.keys.query("year == 2023 and grade == 4").key.item()
    large = rows.index[(rows.year == 2023) & (rows.grade == 4)][:400]
    rows.loc[large, ROOM] = rows.loc[large[0], ROOM].tolist()
    rows.loc[large[::2], "answers"] = [
        "".join(key[place] if place % 6 == 0 else mark for place, mark in enumerate(answers))
        for answers in rows.answers[large[::2]]
    ]
    rooms, _ = judged(state, rows)
    assert rooms[rooms.flagged].n_students.tolist() == [400]


def test_real_classes_in_which_many_share_one_string_are_flagged(shared):
    responses, keys = real_data.uganda(shared)
    rooms = Analysis(sheet_from(responses, keys, (2017, 6, "health")), SETTINGS).judge()["classroom_findings"]
    alike = responses.groupby("classroom_id").answers.agg(lambda own: own.value_counts().iloc[0] > 4 + len(own) / 3)
    assert alike.sum() == 2
    assert set(rooms.status[rooms.classroom_id.isin(alike.index[alike])]) == {"flagged"}


def test_unusual_honest_rooms_are_seldom_flagged_among_cheats():
    rooms, _ = judged(simulated(34, schools=150, unusual_share=0.3, scenarios=("next_3_for_50", "scattered_6_for_50")))
    unusual = rooms[rooms.scenario.isin(ALL_UNUSUAL)]
    assert len(unusual) > 100
    assert unusual.flagged.mean() < 0.03
    assert rooms.flagged[rooms.cheating].mean() > 0.5
    assert not (unusual.strength == "overwhelming").any()


def test_an_accommodation_excuses_gains_only_for_those_who_had_it():
    state = simulated(35, scenarios=("over_the_cut",), cheating_share=0.08)
    touched = state.responses.student_id.isin(
        state.truth_students.query("year == 2023 and points_gained > 0").student_id
    )
    caught = [
        judged(state, state.responses.assign(accommodations=np.where(coded, "TTS", None)))[0]
        .query("cheating")
        .flagged.mean()
        for coded in (~touched & (state.responses.index % 4 == 0), touched | (state.responses.index % 4 > 0))
    ]
    assert caught[0] > 0.6
    assert caught[1] < 0.2


def test_a_later_score_speaks_of_a_gain_as_its_regression_does():
    rng = np.random.default_rng(1)
    earlier = rng.normal(size=5_000)
    later = 0.8 * earlier + rng.normal(0, 0.6, 5_000)
    scores, room = np.column_stack([earlier, later]), np.zeros(5_000, int)
    scores[0, 0] = np.nan
    lean, precision = fit_other_scores(scores, room).lasting(scores, room, 1, np.array([True, False]))
    exact = norm.logpdf(later, 0.8 * earlier + 0.3, 0.6) - norm.logpdf(later, 0.8 * earlier, 0.6)
    assert np.abs(0.3 * lean - 0.3**2 / 2 * precision - exact)[1:].mean() < 0.03
    assert lean[0] == precision[0] == 0


def test_a_gain_that_lasted_is_better_excused():
    state = simulated(38, schools=30, scenarios=("weakest_third",), cheating_share=0.15)
    work = Work(sheet_from(state.responses, state.keys, (2023, 4, "math")), SETTINGS)
    rooms, models = sittings(work), honest_models(work, work[SHARED])
    weakest = 1.0 * (rooms.rank < 7) - 0.35
    lasted, fell_back = (
        score_tampering(rooms._replace(lasting=np.array([4 * kept * weakest, 4 + 0 * weakest])), models, -np.inf)
        for kept in (0.6, -0.2)
    )
    assert np.median((lasted.log_unusual - fell_back.log_unusual)[lasted.log_tampered > 5]) > 1
    assert np.array_equal(lasted.log_tampered, fell_back.log_tampered)


def test_a_known_cut_score_adds_to_the_evidence():
    state = simulated(36, scenarios=("over_the_cut",), cheating_share=0.08)
    with_cut = Settings(detectors="tampering", gains={"cut_scores": {"math": 210}})
    unknown, known = (judged(state, settings=each)[0].query("cheating") for each in (SETTINGS, with_cut))
    assert unknown.flagged.mean() > 0.5
    assert (known.tamper_score - unknown.tamper_score).median() > 1
    assert (known[known.flagged].pattern == "chosen").mean() > 0.8


@pytest.fixture(scope="module")
def two_forms():
    return simulated(37, forms=2, first_answers=True, cheating_share=0.15)


def count_only(rows, keys):
    key = rows.merge(keys, "left").key
    cells = (zip(*strings, strict=True) for strings in zip(rows.first_answers, rows.answers, key, strict=True))
    counts = [sum(first not in (".", right) and last == right for first, last, right in own) for own in cells]
    return rows.drop(columns="first_answers").assign(wrong_to_right=counts)


@pytest.mark.parametrize("on_file", ["first answers", "counts", "neither"])
def test_the_account_names_the_sheets_and_the_points(two_forms, on_file):
    rows = {
        "first answers": lambda rows: rows,
        "counts": lambda rows: count_only(rows, two_forms.keys),
        "neither": lambda rows: rows.drop(columns="first_answers"),
    }[on_file](two_forms.responses)
    rooms, tables = judged(two_forms, rows)
    caught = rooms[rooms.flagged & rooms.cheating]
    marked = tables["tampering_students"].query("touched_chance > 0.5").merge(caught[ROOM])
    touched = two_forms.truth_students.query("answers_changed > 0").merge(caught[[*TEST, *ROOM]])
    both = marked.merge(touched, on="student_id", suffixes=("", "_true"))
    assert len(caught) > 15
    assert len(both) > 0.85 * max(len(marked), len(touched))
    assert (caught.points_gained / caught.points_gained_true).between(0.6, 1.25).mean() > 0.8
    assert caught.n_suspect_students.sum() == len(marked)
    assert 0.35 < (marked.form == "A").mean() < 0.65
    if on_file == "first answers":
        named, changed = both.positions.map(set), both.positions_true.map(lambda text: set(map(int, text.split())))
        n_right = sum(len(one & other) for one, other in zip(named, changed, strict=True))
        assert n_right > 0.8 * max(named.map(len).sum(), changed.map(len).sum())
        assert not caught[caught.pattern == "changes"].teaching_could_explain.any()


def test_items_and_positions_agree_on_each_form(two_forms):
    rooms, _ = judged(two_forms, two_forms.responses.drop(columns="first_answers"))
    item_at = two_forms.items.query("year == 2023 and grade == 4").set_index(["form", "position"]).item_id
    blocks = rooms[rooms.flagged & rooms.scenario.str.match("block|slips")]
    assert len(blocks) > 4
    overlaps = []
    for room in blocks.itertuples():
        by_form, planted = dict(room.suspect_positions), set(map(int, room.positions.split()))
        assert set(by_form) == {"A", "B"}
        overlaps += [len(planted & set(own)) / len(planted | set(own)) for own in by_form.values()]
        assert set(room.suspect_items) == {item_at[form, place] for form in by_form for place in by_form[form]}
    assert np.mean(overlaps) > 0.85


def test_only_a_flag_has_a_strength_and_a_near_miss_is_not_called_clean(two_forms):
    rooms, _ = judged(two_forms, two_forms.responses.drop(columns="first_answers"))
    assert rooms.strength.notna().equals(rooms.flagged)
    assert rooms.teaching_could_explain.notna().equals(rooms.flagged)
    scores = rooms.groupby("strength").tamper_score.median()
    assert scores.index[[scores.argmin(), scores.argmax()]].tolist() == ["borderline", "overwhelming"]
    strict = Settings(detectors="tampering", tampering={"false_discovery_rate": 1e-5})
    near_misses = judged(two_forms, settings=strict)[0].query("status == 'clear' and p_value < 0.001")
    assert len(near_misses) > 3
    assert near_misses.reason.str.startswith("unusual").all()


def test_a_short_test_says_that_little_could_be_seen():
    state = simulated(38, cheating_share=0)
    long, tables = judged(state)
    assert long.sensitivity.dropna().unique() == pytest.approx([0.6], abs=0.2)
    assert tables["sensitivity"].set_index("scenario").n_flagged.pipe(lambda n: n.block_6_for_100 > n.any_3_for_50)
    short, _ = judged(
        replace(state, items=state.items.query("position <= 9")),
        state.responses.assign(answers=state.responses.answers.str[:9]),
    )
    clear = pd.concat([long.assign(is_short=False), short.assign(is_short=True)]).query("status == 'clear'")
    assert short.sensitivity.max() < LOW_SENSITIVITY
    assert clear.reason.str.contains("could not be seen").equals(clear.is_short)
    assert not short.reason.str.contains("no sign").any()
