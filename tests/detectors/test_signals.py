"""Changes, person fit, preknowledge and timing, on a simulated test."""

import numpy as np
import pandas as pd
import pytest
from tests.analysing import analyse, rates_of

from scoreaudit.settings import Settings
from scoreaudit.sheets import bundles
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State
from scoreaudit.warehouse.schema import ROOM

DETECTORS = "tampering,changes,person_fit,preknowledge,timing"
KEEP_ALL = {name: {"keep": "all"} for name in ("changes", "person_fit", "preknowledge", "timing")}
TABLES = ["change_rooms", "change_students", "person_fit", "preknowledge", "timing", "timing_pairs"]


@pytest.fixture(scope="module")
def made():
    inputs = {"first_answers": True, "seconds": True, "compromised_items": 10, "forms": 2, "not_presented": True}
    return simulate_state(
        State(seed=8, schools=90, years=1, grades=(4,), subjects=("math",), cheating_share=0.08, **inputs)
    )


def run(made, responses=None, items=None, detectors=DETECTORS, **settings):
    responses, items = made.responses if responses is None else responses, made.items if items is None else items
    return analyse(responses, items, Settings(detectors=detectors, **settings))


@pytest.fixture(scope="module")
def notable(made):
    return run(made)


@pytest.fixture(scope="module")
def everybody(made):
    return run(made, **KEEP_ALL)


def flags(made, tables):
    rooms = tables["classroom_findings"].merge(made.truth_rooms[[*ROOM, "cheating"]])
    return (rooms.status[rooms.cheating] == "flagged").sum(), (rooms.status[~rooms.cheating] == "flagged").sum()


def test_changes_raise_the_catch_and_other_detectors_leave_it_alone(made, notable):
    caught, false = flags(made, notable)
    assert caught > flags(made, run(made, detectors="tampering"))[0]
    assert caught >= 0.85 * made.truth_rooms.cheating.sum()
    assert false <= 2
    two = run(made, detectors="tampering,changes")["classroom_findings"]
    pd.testing.assert_frame_equal(two, notable["classroom_findings"])
    assert "changes" in set(two.pattern[two.status == "flagged"])


def test_changes_are_counted_as_by_hand(made, everybody):
    keys = made.items.sort_values("position").groupby("form").key.sum()
    rows = made.responses.merge(everybody["change_students"], on="student_id")
    assert len(rows) == len(made.responses)
    for row in rows[::5].itertuples():
        cells = zip(row.first_answers, row.answers, keys[row.form], strict=True)
        ended_right = [final == key for first, final, key in cells if first != final and first.isalpha()]
        assert (row.changes, row.wrong_to_right) == (len(ended_right), sum(ended_right))
    assert everybody["change_rooms"].wrong_to_right.sum() == rows.wrong_to_right.sum()


def test_counts_alone_serve_for_the_rule_and_the_score(made, everybody):
    counts = everybody["change_students"][["student_id", "wrong_to_right"]]
    tables = run(made, made.responses.drop(columns="first_answers").merge(counts), detectors="tampering,changes")
    assert tables["change_rooms"].state_rule_z.equals(everybody["change_rooms"].state_rule_z)
    assert tables["change_rooms"][["changes", "edi"]].isna().all(axis=None)
    assert flags(made, tables)[0] >= 0.8 * made.truth_rooms.cheating.sum()


def test_rooms_without_first_answers_are_still_judged(made, notable, monkeypatch):
    monkeypatch.setattr(bundles, "STUDENTS_PER_BUNDLE", 2000)  # so that whole bundles have none
    has = made.responses.school_id > "00045"
    responses = made.responses.assign(
        first_answers=made.responses.first_answers.where(has), seconds=made.responses.seconds.where(has, None)
    )
    tables = run(made, responses)
    assert tables["classroom_findings"].p_value.count() == notable["classroom_findings"].p_value.count()
    assert tables["change_rooms"].n_students.sum() == tables["timing"].n_tested[0] == has.sum()


def test_results_depend_on_neither_row_order_nor_bundles(made, notable, monkeypatch):
    monkeypatch.setattr(bundles, "STUDENTS_PER_BUNDLE", 2000)
    tables = run(made, made.responses.sample(frac=1, random_state=0))
    for name in TABLES:
        pd.testing.assert_frame_equal(tables[name], notable[name], rtol=1e-4)


@pytest.mark.parametrize("name", ["person_fit", "preknowledge", "timing"])
def test_few_students_are_stored_and_are_judged_against_all(made, notable, everybody, name):
    assert 0 < len(notable[name]) < 0.05 * len(made.responses)
    assert set(notable[name].n_tested) == {len(everybody[name])} == {len(made.responses)}
    same = everybody[name][everybody[name].student_id.isin(notable[name].student_id)].reset_index(drop=True)
    pd.testing.assert_frame_equal(notable[name], same, check_dtype=False)


def test_person_fit_is_standard_and_places_a_change(made, everybody):
    fit = everybody["person_fit"].merge(made.truth_students[["student_id", "quick_guesses"]], how="left")
    assert (fit.lz_star.mean(), fit.lz_star.std()) == pytest.approx((0, 1), abs=0.12)
    assert fit.lz_star_share.to_numpy() == pytest.approx(fit.lz_star.rank(pct=True, method="max"))
    gave_up = fit[(fit.quick_guesses >= 10) & (fit.change_nominal_p < 0.05)]
    assert gave_up.change_z.median() > 2.5
    assert (gave_up.change_after + gave_up.quick_guesses).median() == pytest.approx(44, abs=3)


def test_rapid_guesses_are_found(made, everybody):
    rows = everybody["timing"].merge(made.truth_students[["student_id", "quick_guesses"]], how="left").fillna(0)
    assert np.corrcoef(rows.rapid_answers, rows.quick_guesses)[0, 1] > 0.95
    assert (rows.misfit / (rows.n_items - 1)).median() == pytest.approx(1, abs=0.1)


def test_a_pair_who_work_in_step_is_listed(made):
    responses = made.responses.copy()
    responses.loc[1, ["form", "answers"]] = responses.loc[0, ["form", "answers"]]
    responses.at[1, "seconds"] = 1.2 * responses.seconds[0]
    pairs = run(made, responses, detectors="timing")["timing_pairs"]
    best = pairs.loc[pairs.nominal_p.idxmin()]
    assert {best.student_id, best.other_student_id} == set(responses.student_id[:2])
    sizes = responses.groupby(ROOM).size()
    assert best.n_tested == (sizes * (sizes - 1) // 2).sum()


def test_preknowledge_is_flagged_except_in_flagged_rooms(made, notable):
    rows, knew = notable["preknowledge"], made.truth_students.query("preknowledge").student_id
    flagged = rows.student_id[rows.flagged.eq(True)]
    assert flagged.isin(knew).mean() > 0.9
    assert knew.isin(flagged).mean() > 0.7
    in_flagged_room = rows.merge(notable["classroom_findings"], on=ROOM).status == "flagged"
    assert in_flagged_room.any()
    assert rows.flagged.isna().equals(in_flagged_room)


def test_guessing_through_a_compromised_ending_is_not_preknowledge():
    made = simulate_state(State(seed=9, schools=90, years=1, grades=(4,), subjects=("reading",), seconds=True).honest())
    for compromised in (made.items.position > 34, made.items.position <= 10):
        rows = run(made, items=made.items.assign(compromised=compromised), detectors="preknowledge")["preknowledge"]
        assert rows.flagged.sum() <= 1
    untimed, all_but_the_end = made.responses.drop(columns="seconds"), made.items.position <= 32
    tables = run(made, untimed, made.items.assign(compromised=all_but_the_end), detectors="preknowledge")
    assert "running out of time" in tables["coverage"].set_index("detector").reason["preknowledge"]


def test_a_detector_without_its_input_says_so(made):
    responses = made.responses.drop(columns="seconds").assign(first_answers=made.responses.answers)[:1000]
    tables = run(made, responses, made.items.assign(compromised=False))
    reasons = tables["coverage"].set_index("detector").reason
    assert "do not seem to have been recorded" in reasons["changes"]
    assert "no item as compromised" in reasons["preknowledge"]
    assert "no seconds" in reasons["timing"]
    assert not any(len(tables[name]) for name in TABLES if name != "person_fit")


def test_too_few_students_are_not_judged(made):
    tables = run(made, made.responses[:100], **KEEP_ALL)
    assert tables["preknowledge"].flagged.isna().all()
    assert tables["preknowledge"].note.str.contains("calibration needs").sum() == 100


def test_validate_plants_what_each_detector_looks_for(made):
    counts = rates_of(made.responses[:4000], made.items, Settings(detectors=DETECTORS), rooms_per_scenario=6)
    overall = counts[counts.breakdown == "all"].set_index(["rule", "condition"])
    rate = overall.n_alarms / overall.n_rooms
    assert rate["preknowledge", "preknowledge"] > 0.6 > rate["preknowledge", "as_delivered"]
    assert rate["timing effort<0.9", "rapid_guessing"] > 0.8 > rate["timing effort<0.9", "as_delivered"]
    assert rate["changes p<0.01", "any_6_for_50"] > 0.8 > 0.3 > rate["changes p<0.01", "good_teacher"]
    assert rate["person_fit 1 in 1,000", "shuffled"] < 0.1
