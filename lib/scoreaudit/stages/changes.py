"""The flags as they are now, against `finding_history`, to `finding_changes`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pyspark.sql import functions as F

from scoreaudit.inputs.identity import Erased
from scoreaudit.warehouse.schema import ROOM, TEST
from scoreaudit.warehouse.store import Warehouse, side_by_side
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_FINDINGS
from scoreaudit.warehouse.tables.copying import COPYING_PAIRS
from scoreaudit.warehouse.tables.runs import FINDING_CHANGES, FINDING_HISTORY

Flag = dict[str, Any]
KEY = [*TEST, *ROOM, "kind", "student_id", "other_student_id"]
NOTABLE_Q_RATIO = 2
NEGLIGIBLE_Q = 0.001  # below this, a q-value's moves tell a reader nothing


def current_flags(warehouse: Warehouse) -> list[Flag]:
    rooms = warehouse.read(CLASSROOM_FINDINGS)
    pairs = warehouse.read(COPYING_PAIRS).where("flagged AND copier_id < source_id")
    pairs = pairs.join(rooms.select(*TEST, *ROOM, "district_id"), [*TEST, *ROOM], "left")
    shared = [*TEST, *ROOM, "district_id", "q_value"]
    students = ["copier_id AS student_id", "source_id AS other_student_id"]
    flags = pairs.selectExpr(*shared, "'pair' AS kind", "direction AS pattern", *students).union(
        rooms.where("status = 'flagged'").selectExpr(*shared, "'room'", "pattern", "NULL", "NULL")
    )
    return [row.asDict() for row in flags.collect()]


def write_changes(
    warehouse: Warehouse, flags: Sequence[Flag], run_id: str, number: int, last_finished: int, erased: Erased | None
) -> dict[str, int]:
    """What a run listed counts only if it finished. Returns the number of changes of each kind."""
    history = []
    if last_finished:
        rows = warehouse.read(FINDING_HISTORY).where(F.col("run_number") <= last_finished)
        if erased:
            rows = rows.where(
                f"NOT {erased.condition} AND NOT {erased.condition.replace('student_id', 'other_student_id')}"
            )
        history = [row.asDict() for row in rows.collect()]
    changes = [change | {"run_id": run_id, "run_number": number} for change in compare(history, flags)]
    side_by_side(
        [
            lambda: warehouse.overwrite(FINDING_CHANGES, warehouse.from_records(FINDING_CHANGES, changes)),
            lambda: warehouse.overwrite(FINDING_HISTORY, warehouse.from_records(FINDING_HISTORY, history + changes)),
        ]
    )
    return dict(Counter(str(change["change"]) for change in changes))


def compare(history: Sequence[Flag], flags: Sequence[Flag]) -> Iterator[Flag]:
    latest = {_key(row): row for row in sorted(history, key=lambda row: row["run_number"])}
    standing = {key: row for key, row in latest.items() if row["change"] != "withdrawn"}
    current = {_key(flag): flag for flag in flags}
    for key in sorted(standing.keys() | current.keys(), key=repr):
        before, now = standing.get(key, {}), current.get(key, {})
        if change := "new" if not before else "withdrawn" if not now else _differs(before, now) and "changed":
            yield dict(zip(KEY, key, strict=True)) | {
                "change": change,
                "district_id": (now or before)["district_id"],
                **{name: now.get(name) for name in ("q_value", "pattern")},
                **{f"previous_{name}": before.get(name) for name in ("q_value", "pattern")},
            }


def _key(flag: Mapping[str, Any]) -> tuple:
    return tuple(flag[name] for name in KEY)


def _differs(before: Flag, now: Flag) -> bool:
    lower, higher = sorted(max(flag["q_value"], NEGLIGIBLE_Q) for flag in (before, now))
    return before["pattern"] != now["pattern"] or higher >= NOTABLE_Q_RATIO * lower
