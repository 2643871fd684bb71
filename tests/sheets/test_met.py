import numpy as np
import pandas as pd
import pytest
from tests.in_memory import sheet_from

TEST = {"year": 2024, "grade": 5, "subject": "math"}


def sheet_of(students, items):
    rows = [TEST | {"school_id": "s", "student_id": str(number)} | row for number, row in enumerate(students)]
    return sheet_from(pd.DataFrame(rows), pd.DataFrame([TEST | item for item in items]), TEST.values())


def test_a_bank_is_scored_by_its_key_unless_points_are_given():
    bank = [
        {"item_id": "choice", "key": "BD", "status": "scored"},
        {"item_id": "essay", "key": "", "status": "constructed"},
        {"item_id": "trial", "key": "A", "status": "trial"},
        {"item_id": "typed", "key": "12.5|25/2", "status": "constructed", "max_points": 2},
    ]
    first = [
        {"item_id": "TYPED", "response": "25/2", "first_response": "7", "session_id": "b", "proctor_id": "p"},
        {"item_id": "trial", "response": "A", "session_id": "b"},
        {"item_id": "choice", "response": "D", "session_id": "a", "answered_at": 5.0},
        {"item_id": "essay", "points": 3, "session_id": "a"},
    ]
    second = [{"item_id": "choice", "response": "B", "points": 0}, {"item_id": "typed"}]
    sheet = sheet_of([{"met": first}, {"met": second}, {"met": None}], bank)
    met, ids = sheet.met, np.append(sheet.forms.bank.item_id, "")
    assert ids[met.items].tolist() == [["typed", "choice", "essay"], ["choice", "typed", ""], [""] * 3]
    assert met.points.tolist() == [[2, 1, 3], [0, -1, -1], [-1] * 3]
    assert met.first_points.tolist() == [[0, 1, 3], [-1] * 3, [-1] * 3]
    assert met.changed.sum() == met.changed[0, 0] == 1
    assert met.positions[0].tolist() == [1, 3, 4] and met.times[0, 1] == 5
    assert met.sessions[:2].tolist() == [[1, 0, 0], [-1] * 3]
    assert sheet.sessions.fillna("").to_numpy().tolist() == [["s", "a", ""], ["s", "b", "p"]]
    assert sheet.forms.bank.max_points.tolist() == [1, 3, 2]
    assert sheet.took_part.tolist() == [True, True, False] and not sheet.answered.any()


def test_a_form_takes_its_sessions_from_parts_or_from_rows_and_its_order_from_rows():
    statuses = ["constructed", "scored", "trial", "scored"]
    form = [
        {"position": place + 1, "item_id": f"i{place}", "key": key, "status": status, "part": 1 + place // 2}
        for place, (key, status) in enumerate(zip(["", "A", "A", "C"], statuses, strict=True))
    ]
    rows = [{"item_id": "i3", "session_id": "z"}, {"item_id": "i0", "points": 1, "response": "9"}, {"item_id": "i1"}]
    students = [
        {"answers": "2BAC", "first_answers": "1B.A", "sessions": [{"session_id": "x"}, {"session_id": "y"}]},
        {"answers": "0.A-", "sessions": [{"session_id": "y"}]},
        {"answers": "1AAB", "met": rows},
    ]
    met = sheet_of(students, form).met
    assert met.items.tolist() == [[2, 0, -1, 1], [2, 0, -1, -1], [1, 2, 0, -1]]
    assert met.points.tolist() == [[2, 0, -1, 1], [0, -1, -1, -1], [0, 1, 1, -1]]
    assert met.changed[0].tolist() == [True, False, False, True] and not met.changed[1:].any()
    assert met.sessions[:, :3].tolist() == [[0, 0, 1], [1, 1, 1], [2, -1, -1]]
    assert met.positions[2].tolist() == [4, 1, 2, 3]
    assert met.responses[2, 0] == 1 and met.responses[2, 1] > 26


def test_points_that_were_given_decide_in_the_strings_too():
    form = [
        {"position": 1, "item_id": "choice", "key": "BD", "status": "scored"},
        {"position": 2, "item_id": "typed", "key": "7", "status": "constructed", "max_points": 2},
    ]
    students = [
        {"answers": "A0", "met": [{"item_id": "choice", "points": 1}, {"item_id": "typed", "response": "7"}]},
        {"answers": "D1", "met": [{"item_id": "choice", "points": 0}, {"item_id": "typed", "points": 1}]},
        {"answers": "D2"},
        {},
    ]
    sheet = sheet_of(students, form)
    assert sheet.students.answers.fillna("").tolist() == ["B2", "*1", "D2", ""]
    assert sheet.met.points.tolist() == [[1, 2], [0, 1], [1, 2], [-1, -1]]


@pytest.mark.parametrize(("first", "on_file"), [("A", True), ("B", False)])
def test_first_answers_may_be_given_only_where_they_were_changed(first, on_file):
    rows = [{"met": [{"item_id": "m", "response": "B", "first_response": own}]} for own in [None, *[first] * 20]]
    assert (sheet_of(rows, [{"item_id": "m", "key": "B"}]).met.first_points >= 0).all() == on_file
    rows = [{"answers": "B", "first_answers": own} for own in [None, *[first] * 20]]
    assert (sheet_of(rows, [{"position": 1, "key": "B"}]).met.first_points >= 0).all() == on_file
