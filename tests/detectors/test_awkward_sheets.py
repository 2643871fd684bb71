"""Every detector, on tests with parts missing. None may crash, lose a room, or call an untested one clear."""

import numpy as np
import pytest
from tests.analysing import sheets_of

from scoreaudit.settings import Settings
from scoreaudit.sheets import bundles
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State
from scoreaudit.studies.validation.trials import Analysis, run_trials
from scoreaudit.warehouse.schema import ROOM

STRINGS = ["answers", "first_answers", "seconds"]


def without(columns, after_school=""):
    def change(responses, keys):
        responses.loc[responses.school_id > after_school, columns] = None
        return responses, keys

    return change


def right_or_wrong(responses, keys):
    key = responses[["year", "grade", "subject"]].merge(keys).key
    marks = [
        "".join(str(int(a == b)) for a, b in zip(*pair, strict=True))
        for pair in zip(responses.answers, key, strict=True)
    ]
    return responses.assign(answers=marks, first_answers=None), keys.assign(key="1" * 20)


CHANGES = {
    "scores only": without(STRINGS),
    "some schools with scores only": without(STRINGS, "00010"),
    "some schools all absent": without([*STRINGS, "scale_score"], "00010"),
    "everyone absent": without([*STRINGS, "scale_score"]),
    "no scale scores": without(["scale_score"]),
    "one scale score for all": lambda responses, keys: (responses.assign(scale_score=5.0), keys),
    "rooms of one": lambda responses, keys: (responses.assign(classroom_id=responses.student_id), keys),
    "one room": lambda responses, keys: (responses.assign(school_id="s", classroom_id="c"), keys),
    "right or wrong only": right_or_wrong,
    "three items": lambda responses, keys: (
        responses.assign(answers=responses.answers.str[:3], first_answers=None, seconds=None),
        keys.assign(key=keys.key.str[:3]),
    ),
}


@pytest.fixture(scope="module")
def state():
    options = {"first_answers": True, "seconds": True, "items": 20, "subjects": ("math",)}
    return simulate_state(State(seed=61, schools=22, years=2, grades=(3, 4), **options))


@pytest.mark.parametrize("change", CHANGES)
def test_every_room_is_accounted_for(state, change, monkeypatch):
    monkeypatch.setattr(bundles, "STUDENTS_PER_BUNDLE", 500)
    sheet = sheets_of(*CHANGES[change](state.responses.astype({"scale_score": float}), state.keys))[2023, 4, "math"]
    findings = Analysis(sheet, Settings()).judge()["classroom_findings"]
    assert findings[ROOM].to_numpy().tolist() == sheet.rooms.to_numpy().tolist()
    assert (np.isfinite(findings.p_value) == (findings.status != "not_analysed")).all()
    assert (findings.status[findings.n_students < 5] == "not_analysed").all()
    trials = list(run_trials(sheet, Settings(detectors="paper,tampering,copying"), rooms_per_scenario=1))
    assert len(trials) >= 2
    assert all(trial["alarms"].alarm.isin([0, 1]).all() for trial in trials)
