import pandas as pd
import pyarrow as pa
from tests.analysing import standard_items, steps_on

from scoreaudit.detectors.retakes import ATTEMPT_COLUMNS, retaken
from scoreaudit.ingest import reasons
from scoreaudit.warehouse.schema import TestId
from scoreaudit.warehouse.tables.clock import CLOCK_FACTS
from scoreaudit.warehouse.tables.inputs import ITEMS, REJECTED_ROWS, RESPONSES

TEST = TestId(2026, 5, "math")


def facts_of(used, others, keys):
    def table(rows):
        rows = pd.DataFrame([{"school_id": "s", "classroom_id": "1", "form": ""} | row for row in rows])
        return RESPONSES.conform(rows).select(ATTEMPT_COLUMNS)

    keys = pd.DataFrame(keys).assign(**TEST._asdict())
    items = standard_items(keys) if len(keys) else ITEMS.conform(keys).to_pandas()
    facts = retaken(TEST, table(used), table(others), items, 100)
    assert isinstance(CLOCK_FACTS.conform(facts), pa.Table)
    return facts


def test_the_gain_is_the_last_attempts_over_the_first_whichever_is_in_use():
    used = [
        {"student_id": "a", "answers": "ABDD", "attempt": 1},
        {"student_id": "b", "answers": "ABCD", "attempt": 3},
        {"student_id": "absent", "answers": "ABCD", "attempt": 2},
        {"student_id": "undated", "answers": "ABCD", "classroom_id": "2"},
    ]
    others = [
        {"student_id": "a", "answers": "ABCD", "attempt": 2},
        {"student_id": "b", "answers": "A...", "attempt": 1},
        {"student_id": "b", "answers": "AB..", "attempt": 2},
        {"student_id": "absent", "answers": "....", "attempt": 1},
        {"student_id": "undated", "answers": "AB..", "classroom_id": "2"},
    ]
    facts = facts_of(used, others, [{"key": "ABCD"}])
    assert facts.students.tolist() == [["a", "b"], ["undated"]]
    assert facts.points_gained[0] == 4 and pd.isna(facts.points_gained[1])
    assert facts.detail[0].endswith("points changed by +4 in all. This is so of 3 of the test's 100 students.")
    assert facts_of(used[2:3], others[3:4], [{"key": "ABCD"}]).empty


def test_attempts_from_a_bank_go_by_their_stamps_and_belong_to_the_last_session():
    def attempt(response, session, time, score):
        met = [{"item_id": "i", "response": response, "session_id": session, "answered_at": time}]
        return [{"student_id": "a", "met": met, "scale_score": score}]

    row = facts_of(attempt("B", "x", 60.0, 400), attempt("A", "y", 90.0, 450), [{"item_id": "i", "key": "A"}]).iloc[0]
    assert (row.session_id, row.points_gained, row.started_at) == ("y", 1, "1970-01-01 00:01:30")
    assert "Scale scores changed by +50.0 on average" in row.detail


def test_the_step_lists_retakes_beside_the_other_facts_and_clears_them(spark):
    rows = pd.DataFrame({"school_id": "s", "student_id": ["a", "b"], "answers": "AB..", "attempt": 1, **TEST._asdict()})
    steps = steps_on(rows, pd.DataFrame([{"key": "ABCD", **TEST._asdict()}]))
    aside = rows.assign(classroom_id="", form="", answers="ABCD", attempt=2, reason=[reasons.RETEST, reasons.VOIDED])
    for table, held in ((REJECTED_ROWS, aside), (CLOCK_FACTS, pd.DataFrame({"kind": ["reopened"]}))):
        steps.warehouse.replace(table, steps.warehouse.frame(table, held))

    def listed():
        steps.retakes()
        return {row["kind"]: (row["students"], row["points_gained"]) for row in steps.warehouse.records(CLOCK_FACTS)}

    assert listed() == {"reopened": (None, None), "retaken": (["a"], 2)}
    steps.warehouse.clear(REJECTED_ROWS)
    assert list(listed()) == ["reopened"]


def test_a_test_with_scores_alone_has_retakes_too():
    used, others = ([{"student_id": "a", "attempt": n, "scale_score": 10.0 * n}] for n in (1, 2))
    row = facts_of(used, others, []).iloc[0]
    assert pd.isna(row.points_gained) and "+10.0 on average" in row.detail
