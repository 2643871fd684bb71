import numpy as np
import pandas as pd
import pytest
from tests.analysing import standard_items
from tests.in_memory import online_input

from scoreaudit.settings import Settings
from scoreaudit.sheets.bundles import STUDENT_COLUMNS, make_sheet
from scoreaudit.sheets.drawing import in_drawn_order
from scoreaudit.studies.simulate.online.frames import SimulatedOnline, simulate_online
from scoreaudit.studies.simulate.online.state import OnlineState
from scoreaudit.warehouse.schema import TestId
from scoreaudit.warehouse.tables.inputs import RESPONSES


@pytest.fixture(scope="module")
def adaptive():
    return simulate_online(OnlineState(seed=4, schools=20, vendor_parameters=True))


def made(rows, keys):
    students, keys = online_input(SimulatedOnline(rows, keys, *[None] * 6))
    table = RESPONSES.conform(students.assign(form="").filter(RESPONSES.names)).select(STUDENT_COLUMNS)
    sheet, faults = make_sheet(TestId(2025, 5, "math"), table, standard_items(keys), Settings())
    return sheet, [fault["kind"] for fault in faults]


@pytest.mark.parametrize(("dropped", "least"), [([], 0.98), (["a", "b", "c", "steps"], 0.95)])
def test_a_bank_without_scale_scores_is_scored_by_ability(adaptive, dropped, least):
    sheet, faults = made(adaptive.responses.drop(columns="scale_score"), adaptive.keys.drop(columns=dropped))
    reported = adaptive.responses.groupby("student_id").scale_score.first()[sheet.students.student_id]
    right = np.maximum(sheet.met.points, 0).sum(axis=1)
    assert np.corrcoef(sheet.students.score, reported)[0, 1] > least > np.corrcoef(right, reported)[0, 1]
    assert not faults and len(in_drawn_order(sheet)) == len(sheet)


def test_a_class_that_is_on_file_twice(adaptive):
    rows = adaptive.responses
    room = rows[(rows.school_id == rows.school_id[0]) & (rows.classroom_id == rows.classroom_id[0])]
    again = room.assign(classroom_id="again", student_id="x" + room.student_id)
    sheet, faults = made(pd.concat([rows, again], ignore_index=True), adaptive.keys)
    assert faults == ["repeated_sheets"] * 2 and (~sheet.took_part).sum() == 2 * room.student_id.nunique()
    assert len(sheet.sessions) == len(adaptive.truth_sessions)


def test_a_bank_with_the_wrong_keys(adaptive):
    keys = adaptive.keys.assign(key=adaptive.keys.key.replace(dict(zip("ABCD", "BCDA", strict=True))))
    sheet, faults = made(adaptive.responses, keys)
    assert faults == ["points_differ"] and sheet.took_part.all()
    unscored = adaptive.responses.drop(columns=["points", "first_points"], errors="ignore")
    sheet, faults = made(unscored, keys)
    assert faults == ["wrong_key"] and not sheet.took_part.any()
    assert len(sheet.sessions) == len(adaptive.truth_sessions)
    assert not made(unscored, adaptive.keys)[1]
