import numpy as np
import pytest
from tests.analysing import rates_of
from tests.in_memory import linked, unlinked_sheets

from scoreaudit.settings import Settings
from scoreaudit.sheets.forms import Forms
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.kinds import EARLY_TOPIC, KINDS, SHARED_LEAK
from scoreaudit.studies.simulate.state import State
from scoreaudit.studies.validation import trials
from scoreaudit.studies.validation.altered import PLANTED, planted, shuffled
from scoreaudit.studies.validation.real_exam import RealExam
from scoreaudit.studies.validation.trials import run_trials
from scoreaudit.warehouse.schema import TestId


@pytest.fixture(scope="module")
def state():
    return simulate_state(State(seed=41, schools=100, subjects=("math",), forms=2, first_answers=True))


@pytest.fixture(scope="module")
def sheet(state):
    return linked(TestId(2023, 4, "math"), unlinked_sheets(state.responses, state.items, Settings()))


def plant(sheet, rooms, scenarios, settings=None):
    rng = np.random.default_rng(0)
    return planted(sheet, RealExam(sheet, settings or Settings(), rng), np.array(rooms), scenarios, rng)


def test_shuffling_keeps_the_rooms_and_the_students(sheet):
    dealt = shuffled(sheet, np.random.default_rng(0))
    assert dealt.rooms.equals(sheet.rooms)
    assert sorted(dealt.students.answers) == sorted(sheet.students.answers)
    assert (dealt.students.student_id != sheet.students.student_id).mean() > 0.99


def test_only_a_good_teachers_gain_lasts_and_only_tampering_leaves_changes(sheet):
    real = sheet.take(sheet.room == 5)
    for scenario, lasting in [("any_6_for_50", 0), ("good_teacher", 0.5)]:
        copy = plant(sheet, [5], [scenario])
        points = copy.answers.right.sum(axis=1) - real.answers.right.sum(axis=1)
        gain = copy.students.score - real.students.score
        assert points.max() == 6
        assert ((points > 0) == (gain > 0)).all()
        next_gain = (copy.students["next:math"] - real.students["next:math"]).dropna()
        np.testing.assert_allclose(next_gain, lasting * gain[next_gain.index], atol=1e-9)
        assert copy.students.first_answers.equals(real.students.first_answers) == (scenario != "good_teacher")


def test_each_kind_erases_and_lasts_as_it_says(sheet):
    real, copies = sheet.take(sheet.room == 5), plant(sheet, [5] * len(KINDS), list(KINDS))
    for room, kind in enumerate(KINDS.values()):
        copy = copies.take(copies.room == room)
        changed, first = copy.letters != real.letters, copy.forms.letters(copy.students.first_answers, copy.form)
        assert changed.any()
        assert copy.students.first_answers.equals(real.students.first_answers) == kind.erased
        assert kind.erased or (first == copy.letters)[changed].all()
        gain, next_gain = (copy.students[name] - real.students[name] for name in ("score", "next:math"))
        np.testing.assert_allclose(next_gain.dropna(), kind.lasting * gain[next_gain.notna()], atol=1e-9)


def test_a_leak_is_of_the_same_items_on_forms_that_scramble_items_and_options(sheet):
    rows, on_b = sheet.forms.rows, sheet.forms.rows.form == "B"
    reverse = str.maketrans("ABCD", "DCBA")
    rows = rows.assign(
        key=rows.key.mask(on_b, rows.key.str.translate(reverse)), option_order=np.where(on_b, "DCBA", None)
    )
    answers = sheet.students.answers
    answers = answers.mask(sheet.students.form == "B", [text.translate(reverse) for text in answers])
    scrambled = Sheet(sheet.test, sheet.students.assign(answers=answers), Forms(rows))
    copy, real = plant(scrambled, range(10), [SHARED_LEAK] * 10), scrambled.take(sheet.room < 10)
    changed = copy.letters != real.letters
    assert copy.answers.right[changed].all()
    items = [set(real.answers.items[changed & (real.form == form)[:, None]]) for form in (0, 1)]
    assert items[0] == items[1] and 8 <= len(items[0]) <= 12


def test_every_kind_can_be_planted_in_nine_right_or_wrong_items_with_no_topics_or_other_scores(state):
    rows = state.responses.query("year == 2023 and grade == 4 and form == 'A' and school_id < '00020'")
    keys = state.items.query("year == 2023 and grade == 4 and form == 'A' and position < 10").drop(columns="topic")
    scored = ["".join(str(int(a == b)) for a, b in zip(text, keys.key, strict=False)) for text in rows.answers]
    rows = rows.drop(columns="first_answers").assign(answers=scored)
    (short,) = unlinked_sheets(rows, keys.assign(key="1", options=2), Settings()).values()
    copies, real = plant(short, range(len(KINDS)), list(KINDS)), short.take(short.room < len(KINDS))
    assert copies.students.answers.str.fullmatch("[01.]{9}").all()
    gains = copies.room_means(copies.answers.right.sum(axis=1) - real.answers.right.sum(axis=1))
    assert 1.5 / 44 < gains[[kind.cheating for kind in KINDS.values()]].mean() / 9 < 4 / 44


def test_students_are_lifted_to_the_agencys_own_cut_score(sheet):
    settings = Settings(gains={"cut_scores": {"math": 200}})
    copy, real = plant(sheet, range(20), ["over_the_cut"] * 20, settings), sheet.take(sheet.room < 20)
    lifted, points = (copy.letters != real.letters).any(axis=1), copy.answers.right.sum(axis=1)
    passing = sheet.answers.right.sum(axis=1)[sheet.students.scale_score >= 200].min()
    assert (real.students.scale_score[lifted] < 200).all()
    assert set(points[lifted]) == {passing, passing + 1, passing + 2}


def test_reading_aloud_and_language_are_recorded_only_where_the_agency_records_them(sheet):
    scenarios, students = ["read_aloud", "second_language"], sheet.students
    assert plant(sheet, [5, 6], scenarios).students[["accommodations", "language"]].isna().all().all()
    few = students.index % 50 == 0
    recorded = {
        "accommodations": students.accommodations.mask(few, "tts"),
        "language": students.language.fillna("en").mask(few, "pl"),
    }
    copies = plant(Sheet(sheet.test, students.assign(**recorded), sheet.forms), [5, 6], scenarios)
    assert (copies.room_means(copies.accommodated) > 0.5).tolist() == [True, False]
    assert (copies.room_means(copies.students.language == "pl") > 0.5).tolist() == [False, True]


def test_models_are_fitted_with_the_leak_and_the_early_topic_in_place_of_real_rooms(sheet, monkeypatch):
    fitted, fit = [], trials.fit_models
    monkeypatch.setattr(trials, "fit_models", lambda sheet, settings: fitted.append(sheet) or fit(sheet, settings))
    part = sheet.take(sheet.room < 100)
    *_, last = run_trials(part, Settings(detectors="tampering"), rooms_per_scenario=1)
    counted = last["traits"].query("breakdown == 'all'")
    assert counted.condition.value_counts().to_dict() == {SHARED_LEAK: 4, EARLY_TOPIC: 4}
    assert set(counted.school_id) < set(fitted[-1].rooms.school_id)
    assert sorted(fitted[-1].students.student_id) == sorted(part.students.student_id)


def test_the_rates_tell_the_detectors_apart(state):
    settings = Settings(detectors="paper,tampering,copying")
    counts = rates_of(state.responses, state.items, settings, 12, tests=lambda test: test == (2023, 4, "math"))
    overall = counts[counts.breakdown == "all"].set_index(["rule", "condition"])
    rate = overall.n_alarms / overall.n_rooms
    assert set(rate["tampering"].index) == {"as_delivered", "shuffled", *PLANTED, SHARED_LEAK, EARLY_TOPIC}
    assert rate["tampering"][["shuffled", "copier"]].max() == 0
    assert rate["tampering"]["slips_8_for_50"] > 0.8 > rate["paper"]["slips_8_for_50"]
    assert rate["copying"]["copier"] > rate["copying"]["shuffled"]
    by_trait = counts.query("rule == 'tampering' and condition == 'shuffled'").groupby("breakdown").n_rooms.sum()
    assert {"room size", "achievement", "sex=F", "free_lunch=1"} < set(by_trait.index)
    assert by_trait.nunique() == 1


def test_a_planted_sheet_may_have_a_number_wrong_that_no_real_one_has(sheet):
    middling = sheet.take((np.abs(sheet.answers.right.mean(axis=1) - 0.5) < 0.15) & (sheet.room < 60))
    results = run_trials(middling, Settings(detectors="copying"), rooms_per_scenario=1)
    assert {"as_delivered", "shuffled", "copier"} < {name for trial in results for name in trial["traits"].condition}
