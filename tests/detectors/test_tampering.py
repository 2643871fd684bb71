import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from tests import real_data
from tests.analysing import analyse, sheets_of

from scoreaudit.detectors.ability import ROOM_EFFECTS
from scoreaudit.detectors.base import CannotFit, Work
from scoreaudit.detectors.steps import MODELS, fit_models, score_bundle
from scoreaudit.settings import Settings
from scoreaudit.sheets import bundles
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State
from scoreaudit.warehouse.packing import model_from, parameters_of
from scoreaudit.warehouse.schema import ROOM, TEST
from scoreaudit.warehouse.tables.analysis import ITEM_MODELS

SETTINGS = Settings(detectors="tampering,copying")
ONE_YEAR = {"years": 1, "grades": (4,), "subjects": ("math",)}


def findings_with_truth(state, responses=None):
    tables = analyse(state.responses if responses is None else responses, state.items, SETTINGS)
    return tables["classroom_findings"].merge(state.truth_rooms, on=[*TEST, *ROOM], suffixes=("", "_true")), tables


@pytest.mark.parametrize("switches", [{}, {"forms": 3, "several_marks": True, "not_presented": True}, {"options": 2}])
def test_flags_are_mostly_right(switches):
    findings, _ = findings_with_truth(simulate_state(State(seed=21, schools=150, years=2, grades=(3, 4), **switches)))
    flagged = findings.status == "flagged"
    assert flagged[findings.cheating].mean() > (0.3 if switches else 0.55)
    assert findings.cheating[flagged].mean() > 0.9
    assert flagged[findings.scenario == "good_teacher"].mean() < 0.03


def test_the_evidence_names_the_items_students_and_points():
    state = simulate_state(State(seed=22, schools=150, scenarios=("block_6_for_50",), **ONE_YEAR))
    findings, tables = findings_with_truth(state)
    caught = findings[findings.cheating & (findings.status == "flagged")]
    suspects = tables["tampering_students"].query("touched_chance > 0.5").merge(caught[ROOM])
    changed = state.truth_students.query("answers_changed > 0").merge(caught[ROOM])
    assert len(caught) > 10
    assert 0.65 < caught.points_gained.sum() / caught.points_gained_true.sum() < 1.05
    assert changed.student_id.isin(suspects.student_id).mean() > 0.85
    assert suspects.student_id.isin(changed.student_id).mean() > 0.8
    position = state.items.set_index("item_id").position
    found = [set(position[items]) for items in caught.suspect_items]
    planted = [set(map(int, positions.split())) for positions in caught.positions]
    assert np.mean([len(one & other) / len(one | other) for one, other in zip(found, planted, strict=True)]) > 0.8


@pytest.mark.parametrize("multiplier", [1, 2])
def test_room_effects_are_recovered(multiplier):
    state = simulate_state(State(seed=23, schools=300, room_effects=multiplier, **ONE_YEAR).honest())
    (sheet,) = sheets_of(state.responses, state.keys).values()
    effects = Work(sheet, SETTINGS)[ROOM_EFFECTS]
    item_sd = np.sqrt(np.mean(effects.item_variance + (effects.topics**2).sum(axis=1)))
    assert item_sd == pytest.approx(multiplier * 0.2 * np.sqrt(2), rel=0.2)
    assert np.sqrt(effects.option_variance) == pytest.approx(0.27, rel=0.2)
    assert effects.dilution == 0


def test_whole_grades_of_any_size_are_judged():
    state = simulate_state(State(seed=24, schools=300, room_effects=2, **ONE_YEAR).honest())
    responses = state.responses.drop(columns="classroom_id")
    responses["school_id"] = responses.school_id.where(responses.school_id > "00010", "one large school")
    (sheet,) = sheets_of(responses, state.keys).values()
    assert Work(sheet, SETTINGS)[ROOM_EFFECTS].dilution >= 0.5
    findings = analyse(responses, state.keys, SETTINGS)["classroom_findings"]
    assert findings.n_students.max() > 600
    assert set(findings.status) == {"clear"}


def test_what_cannot_be_judged_says_why():
    state = simulate_state(State(seed=25, schools=30, **ONE_YEAR))
    responses = state.responses.copy()
    responses.loc[responses.index[:3], "classroom_id"] = "tiny"

    def reasons(rows):
        findings = analyse(rows, state.keys, SETTINGS)["classroom_findings"]
        assert len(findings) == rows.groupby(ROOM).ngroups
        assert (findings.p_value.isna() == (findings.status == "not_analysed")).all()
        return " | ".join(sorted(set(findings.query("status == 'not_analysed'").reason)))

    assert reasons(responses) == "fewer than 5 students have answers to score"
    assert "calibration needs 30" in reasons(responses[:300])
    assert "need 30 students" in reasons(responses[:1])
    assert reasons(responses.assign(answers=None)) == "the test has scores only"


@pytest.mark.parametrize("same_answers", ["key", "blank", "A"])
def test_degenerate_answers_flag_no_room(same_answers):
    state = simulate_state(State(seed=26, schools=20, items=12, **ONE_YEAR))
    answers = {"key": state.keys.key[0], "blank": "." * 12, "A": "A" * 12}[same_answers]
    tables = analyse(state.responses.assign(answers=answers), state.keys, SETTINGS)
    assert "flagged" not in set(tables["classroom_findings"].status)
    assert not tables["copying_pairs"].flagged.any()


def test_a_miskeyed_item_is_named():
    state = simulate_state(State(seed=27, schools=40, **ONE_YEAR))
    key = state.keys.key[0]
    wrong_key = key[:9] + ("A" if key[9] != "A" else "B") + key[10:]
    items = analyse(state.responses, state.keys.assign(key=wrong_key), SETTINGS)["item_parameters"]
    assert items.suspect_key.dropna().to_dict() == {9: key[9]}


def test_results_do_not_depend_on_bundles_or_on_storing_the_models(monkeypatch):
    state = simulate_state(State(seed=28, schools=30, years=2, grades=(3, 4), forms=2))
    sheet = sheets_of(state.responses, state.items)[2023, 4, "math"]
    settings = Settings(detectors="paper,tampering,copying")
    models = fit_models(sheet, settings)
    whole = score_bundle(sheet, models, settings)
    kind = ITEM_MODELS.arrow_schema.field("parameters").type
    fitted = {name: model for name, model in models.items() if not isinstance(model, CannotFit)}
    parameters = {name: pa.scalar(list(parameters_of(model)), kind).values for name, model in fitted.items()}
    stored = models | {name: model_from(parameters[name], MODELS[name].kind) for name in fitted}
    monkeypatch.setattr(bundles, "STUDENTS_PER_BUNDLE", 500)
    parts = [score_bundle(sheet.take(rows), stored, settings) for rows in bundles.bundle_rows(sheet)]
    for name, column in [("scored_rooms", "tamper_score"), ("room_statistics", "log_m1")]:
        np.testing.assert_allclose(pd.concat(part[name] for part in parts)[column], whole[name][column], atol=1e-3)


@pytest.mark.parametrize("name", ["enem", "credential"])
def test_real_strangers_in_artificial_rooms_are_not_flagged(shared, name):
    responses, keys = getattr(real_data, name)(shared)
    responses = responses[~responses.flagged] if name == "credential" else responses
    tables = analyse(real_data.in_random_rooms(responses, seed=100), keys, SETTINGS)
    findings = tables["classroom_findings"]
    assert set(findings.status) == {"clear"}
    assert (findings.p_value < 0.01).mean() < 0.035
    assert tables["copying_clusters"].groupby(TEST).size().to_numpy().max(initial=0) <= 1
