import pandas as pd

from scoreaudit.cli.display import summary_lines
from scoreaudit.pipeline.steps import Steps
from scoreaudit.pipeline.summary import Findings, Summary, with_counts
from scoreaudit.settings import Settings
from scoreaudit.stages.scope import Scope
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.groups import PROCTOR_FINDINGS
from scoreaudit.warehouse.tables.runs import FINDING_CHANGES, FINDING_HISTORY
from scoreaudit.warehouse.tables.sessions import SESSION_FINDINGS
from scoreaudit.warehouse.unsaved import Unsaved


def test_sessions_are_counted_and_their_flags_followed(spark):
    place = {"year": 2024, "grade": 5, "subject": "math", "school_id": "s"}
    flag = place | {"q_value": 0.01, "pattern": "coached"}
    sessions = [
        flag | {"session_id": "same", "status": "flagged", "classroom_id": "another class now"},
        flag | {"session_id": "first", "status": "flagged"},
        place | {"session_id": "gone", "status": "clear"},
        place | {"session_id": "small", "status": "not_analysed", "reason": "too few students"},
    ]
    earlier = [{"kind": "session", "session_id": "same"}, {"kind": "session", "session_id": "gone"}]
    history = [flag | row | {"change": "new", "run_number": 1} for row in [*earlier, {"kind": "room"}]]
    with Unsaved(Warehouse(spark, "nothing"), ()) as store:
        store.store(SESSION_FINDINGS, pd.DataFrame(sessions))
        store.store(FINDING_HISTORY, pd.DataFrame(history))
        Steps(store, Scope(Settings(), {}), "second").summaries(2)
        store.store(PROCTOR_FINDINGS, pd.DataFrame({"status": ["flagged", "clear", "clear"]}))
        changes = {(row["kind"], row["session_id"]): row["change"] for row in store.records(FINDING_CHANGES)}
        lines = list(summary_lines(Summary("second", "w", "finished", findings=with_counts(store, Findings()))))
    assert changes == {("session", "first"): "new", ("session", "gone"): "withdrawn", ("room", None): "withdrawn"}
    start = lines.index("Rooms    0 flagged, 0 clear, 0 not analysed")
    assert [line.strip() for line in lines[start + 1 : start + 4]] == [
        "Sessions 2 flagged, 1 clear, 1 not analysed",
        "1 too few students",
        "Proctors 1 flagged, 2 clear, 0 not analysed",
    ]
