"""The flags as they are now, against `finding_history`, to `finding_changes`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow.compute as pc

from scoreaudit.ingest.identity import Erased
from scoreaudit.stages.pooling import Need, Pooled
from scoreaudit.warehouse.schema import ROOM, TEST, Table, records
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_FINDINGS
from scoreaudit.warehouse.tables.copying import COPYING_PAIRS
from scoreaudit.warehouse.tables.runs import FINDING_CHANGES, FINDING_HISTORY

Flag = dict[str, Any]
KEY = [*TEST, *ROOM, "kind", "student_id", "other_student_id"]
NOTABLE_Q_RATIO = 2
NEGLIGIBLE_Q = 0.001  # below this, a q-value's moves tell a reader nothing
FLAGGED_PAIRS = Need(
    COPYING_PAIRS,
    [*TEST, *ROOM, "copier_id", "source_id", "direction", "q_value", "flagged"],
    pc.field("flagged") & (pc.field("copier_id") < pc.field("source_id")),
)


def changes(run_id: str, number: int, last_finished: int, erased: Erased | None) -> Pooled:
    """number, last_finished: of this run, and of the last that finished. What the others listed does not count."""

    def compute(rooms: pd.DataFrame, pairs: pd.DataFrame, listed: pd.DataFrame) -> dict[Table, pd.DataFrame]:
        history = [
            row
            for row in records(listed)
            if not erased or (row["student_id"] not in erased and row["other_student_id"] not in erased)
        ]
        found = compare(history, _current_flags(rooms, pairs))
        new = [change | {"run_id": run_id, "run_number": number} for change in found]
        return {FINDING_CHANGES: pd.DataFrame(new), FINDING_HISTORY: pd.DataFrame(history + new)}

    needs = (
        Need(CLASSROOM_FINDINGS, [*TEST, *ROOM, "district_id", "status", "pattern", "q_value"]),
        FLAGGED_PAIRS,
        Need(FINDING_HISTORY, FINDING_HISTORY.stored_schema.names, pc.field("run_number") <= last_finished),
    )
    return Pooled(needs, (FINDING_CHANGES, FINDING_HISTORY), compute)


def _current_flags(rooms: pd.DataFrame, pairs: pd.DataFrame) -> list[Flag]:
    pairs = pairs.rename(columns={"copier_id": "student_id", "source_id": "other_student_id", "direction": "pattern"})
    pairs = pairs.merge(rooms[[*TEST, *ROOM, "district_id"]], on=[*TEST, *ROOM], how="left").assign(kind="pair")
    flagged = rooms[rooms.status == "flagged"].assign(kind="room", student_id=None, other_student_id=None)
    return records(flagged) + records(pairs)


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
