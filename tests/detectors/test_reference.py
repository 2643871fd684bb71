"""A district that is judged against a state's reference, off Spark."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from tests.in_memory import referred, sheet_from

from scoreaudit.detectors.base import CannotFit
from scoreaudit.detectors.lending import make_reference
from scoreaudit.detectors.referred import on_common_ground, shares_right
from scoreaudit.settings import Settings
from scoreaudit.sheets.reference import Reference
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State
from scoreaudit.studies.validation.trials import Analysis
from scoreaudit.warehouse.schema import ROOM

TEST = 2023, 4, "math"
SETTINGS = Settings(detectors="tampering,changes")


@pytest.fixture(scope="module")
def state():
    options = {"first_answers": True, "forms": 2, "cheating_share": 0.08}
    return simulate_state(State(seed=11, schools=60, years=2, grades=(3, 4), subjects=("math",), **options))


@pytest.fixture(scope="module")
def whole(state):
    return sheet_from(state.responses, state.items, TEST)


@pytest.fixture(scope="module")
def reference(whole):
    return make_reference(whole, SETTINGS)


@pytest.fixture(scope="module")
def district(state):
    return state.responses[state.responses.school_id <= "00008"]


def judged(rows, items, reference, settings=SETTINGS):
    return Analysis(referred(sheet_from(rows, items, TEST), reference), settings).judge()


def p_values(results):
    return results["classroom_findings"].set_index(ROOM).p_value.dropna()


@pytest.mark.parametrize("with_changes", [True, False])
def test_the_state_itself_gets_the_p_values_of_its_own_run_without_other_scores(state, whole, reference, with_changes):
    shares = shares_right(whole)
    bare = on_common_ground(whole, [np.nanmean(shares), np.nanstd(shares)], with_changes)
    rows = state.responses if with_changes else state.responses.drop(columns="first_answers")
    own, against = p_values(Analysis(bare, SETTINGS).judge()), p_values(judged(rows, state.items, reference))
    assert own.min() < 1e-5
    np.testing.assert_allclose(against, own, rtol=0.1)


def test_a_few_rooms_are_judged_and_say_against_what(state, district, reference):
    alone = Analysis(sheet_from(district, state.items, TEST), SETTINGS).judge()["classroom_findings"]
    assert set(alone.status) == {"not_analysed"}
    results = judged(district, state.items, reference, Settings())
    tested = results["classroom_findings"].query("n_students >= 5")
    assert len(tested) > 15
    assert tested.p_value.notna().all()
    assert tested.reason.str.contains("reference from 1.. rooms of 2023 grade 4 math").all()
    coverage = results["coverage"].set_index("detector")
    assert coverage.reference[["tampering", "changes", "copying"]].notna().all()
    assert coverage.analysed["gains"] and coverage.reference[["paper", "gains"]].isna().all()


def test_a_room_s_p_value_owes_nothing_to_the_district_s_other_rooms_or_scores(state, district, reference):
    one_school = district.query("school_id == '00003' and year == 2023").drop(columns="scale_score")
    few, all_ = (p_values(judged(rows, state.items, reference)) for rows in (one_school, district))
    assert len(few) > 0
    np.testing.assert_allclose(few, all_[few.index], rtol=1e-2)


def test_a_district_may_hold_one_form_and_its_key_alone(state, district, reference):
    rows = district[district.form == "B"]
    with_own_key, with_all = (
        judged(rows, items, reference) for items in (state.items.query("form == 'B'"), state.items)
    )
    assert len(p_values(with_all)) > 15
    pd.testing.assert_frame_equal(with_own_key["classroom_findings"], with_all["classroom_findings"])


def test_a_district_needs_no_key_for_items_that_only_other_forms_have(state, district):
    items = state.items.assign(item_id=state.items.item_id + state.items.form.where(state.items.position < 9, ""))
    reference = make_reference(sheet_from(state.responses, items, TEST), SETTINGS)
    rows = district[district.form == "B"]
    with_own_key, with_all = (p_values(judged(rows, keys, reference)) for keys in (items.query("form == 'B'"), items))
    assert len(with_all) > 15
    np.testing.assert_allclose(with_own_key, with_all, rtol=1e-3)


def test_changes_that_only_one_side_has_do_not_count(state, district, reference):
    without = make_reference(sheet_from(state.responses.drop(columns="first_answers"), state.items, TEST), SETTINGS)
    results = judged(district, state.items, without)
    assert "do not both have" in results["coverage"].set_index("detector").reason["changes"]
    neither = judged(district.drop(columns="first_answers"), state.items, without)
    np.testing.assert_allclose(p_values(results), p_values(neither))


def test_another_key_or_other_code_is_noticed(whole, reference):
    items = whole.forms.rows
    is_first = (items.form == "B") & (items.position == 1)
    assert reference.disagreement(items) is None
    assert reference.disagreement(items.assign(compromised=True)) is None
    for change in ({"key": items.key.mask(is_first, "AB")}, {"item_id": items.item_id.mask(is_first, "new")}):
        assert "other items, keys or topics on form 'B'" in reference.disagreement(items.assign(**change))
    assert "no form 'C'" in reference.disagreement(items.replace({"form": {"B": "C"}}))
    older = Reference(pa.Table.from_pylist([reference.row.to_pylist()[0] | {"code": "0"}], reference.row.schema))
    assert "other code" in older.disagreement(items)


def test_what_the_models_never_saw_is_not_judged(state, district, reference):
    answers = district.answers.mask(district.student_id == district.query("year == 2023").student_id.max(), "E" * 44)
    findings = judged(district.assign(answers=answers), state.items, reference)["classroom_findings"]
    assert set(findings.status) == {"not_analysed"}
    assert findings.reason.str.contains("knows fewer options").all()


def test_too_few_rooms_make_no_reference(state, district, whole, reference):
    with pytest.raises(CannotFit, match="calibration needs"):
        make_reference(sheet_from(district, state.items, TEST), SETTINGS)
    with pytest.raises(CannotFit, match="itself"):
        make_reference(replace(whole, forms=replace(whole.forms, reference=reference)), SETTINGS)


def test_it_holds_nothing_of_a_student_room_or_school(whole, reference):
    def sizes(reference):
        return {
            (model["model"], parameter["name"]): max(parameter["shape"], default=1)
            for model in reference["models"]
            for parameter in model["parameters"]
        }

    of_fewer = sizes(make_reference(whole.take(whole.students.school.to_numpy() <= 40), SETTINGS))
    grown = {name: size for name, size in sizes(reference).items() if size != of_fewer.get(name, size)}
    assert max(grown.values(), default=0) < 20  # a count of topics may differ; that of schools is 60
    text = repr(reference.row.to_pylist())
    assert not [name for name in {*whole.students.student_id, *whole.students.school_id} if f"'{name}'" in text]
    assert "".join(whole.forms.rows.key[:10]) not in text
