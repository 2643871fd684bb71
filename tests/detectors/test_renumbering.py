"""No result may depend on how schools, rooms and students are numbered."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from tests.in_memory import sheet_from

from scoreaudit.detectors import ability, answer_changes, timing
from scoreaudit.detectors.pooled import prevalence
from scoreaudit.detectors.steps import RESULT_TABLES
from scoreaudit.settings import Settings
from scoreaudit.sheets import bundles
from scoreaudit.stats.paper import item_logit
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State
from scoreaudit.studies.validation import trials
from scoreaudit.warehouse.schema import ROOM
from scoreaudit.warehouse.tables.classrooms import ROOM_STATISTICS

TEST = 2023, 4, "math"
IDS = [*ROOM, "student_id"]
TABLES = RESULT_TABLES | {ROOM_STATISTICS.name: ROOM_STATISTICS}
LIMITS = [
    (ability, "MOST_STUDENTS", 1_500),
    (answer_changes, "ENOUGH_ROOMS", 40),
    (timing, "MOST_STUDENTS", 600),
    (item_logit, "PILOT_STUDENTS", 200),
    (bundles, "STUDENTS_PER_BUNDLE", 1_500),
    (trials, "MOST_STUDENTS", 1_500),
]


@pytest.fixture(scope="module")
def sheets():
    """One test under two numberings. An id is `NUMBER=NAME`, and only the numbers differ."""
    options = {"first_answers": True, "seconds": True, "forms": 2, "compromised_items": 6, "copier_share": 0.01}
    state = simulate_state(State(seed=7, schools=36, years=2, grades=(3, 4), subjects=("math",), **options))
    rows, rng = state.responses, np.random.default_rng(0)

    def numbered(ids):
        return ids.map({name: f"{number}={name}" for number, name in enumerate(rng.permutation(ids.unique()))})

    with pytest.MonkeyPatch.context() as patch:
        for limit in LIMITS:
            patch.setattr(*limit)
        yield [sheet_from(rows.assign(**rows[IDS].apply(numbered)), state.items, TEST) for _ in range(2)]


def named(cell):
    if isinstance(cell, list):
        return sorted(map(named, cell))
    return cell.partition("=")[2] or cell if isinstance(cell, str) else cell


def comparable(table, rows):
    rows = pd.DataFrame(table.conform(rows).to_pylist(), dtype=object).map(named)
    if "cluster" in rows:  # a label
        rows["cluster"] = rows.cluster.isna()
    if "other_student_id" in rows:  # a pair has no direction
        rows[["student_id", "other_student_id"]] = np.sort(rows[["student_id", "other_student_id"]])
    numbers = [name for name, kind, _ in table.columns if pa.types.is_floating(kind)]
    exact = rows.drop(columns=numbers).map(repr)
    return exact.join(rows[numbers].astype(float)).sort_values([*exact, *numbers], ignore_index=True)


def test_every_result_table_is_the_same(sheets):
    first, second = (trials.Analysis(sheet, Settings()).judge() for sheet in sheets)
    assert first.keys() == second.keys()
    assert first["coverage"].query("detector not in ('items', 'clock')").analysed.all()
    assert (first["classroom_findings"].status == "flagged").any()
    for name in (name for name in first if len(first[name]) + len(second[name])):
        both = (comparable(TABLES[name], results[name]) for results in (first, second))
        pd.testing.assert_frame_equal(*both, rtol=1e-3, atol=1e-4, obj=name)


def test_validate_samples_and_plants_in_the_same_rooms(sheets):
    first, second = (
        pd.concat(trial["alarms"] for trial in trials.run_trials(sheet, Settings(detectors="tampering"), 1)).map(named)
        for sheet in sheets
    )
    assert first.school_id.nunique() > 10
    assert sorted(map(repr, first.to_numpy())) == sorted(map(repr, second.to_numpy()))


def test_the_interval_of_prevalence_is_the_same(sheets):
    method, found = next(method for method in prevalence.METHODS if method.name == "mixture"), []
    for sheet in sheets:
        p_values = sheet.room_sums(sheet.lots % 1000) % 1000 / 1000
        rooms = sheet.rooms.assign(**sheet.test._asdict(), district_id="d", p_value=p_values**4)
        found.append(prevalence.estimates(method, prevalence.school_sums(method, rooms, 1), Settings()))
    assert (found[0].ci_low < found[0].ci_high).all()
    pd.testing.assert_frame_equal(*found)
