"""What counts as an alarm about a room or a session, for each rule that `validate` compares but the paper's."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from scoreaudit.detectors.base import Frames
from scoreaudit.detectors.timing import NOTABLE_EFFORT
from scoreaudit.sheets.met import SESSION
from scoreaudit.warehouse.schema import ROOM
from scoreaudit.warehouse.tables.sessions import SESSION_FINDINGS


def _above_zero(values: pd.Series) -> pd.Series:
    return (values > 0).where(values.notna())


def _is_flagged(rows: pd.DataFrame) -> pd.Series:
    return (rows.status == "flagged").where(rows.status != "not_analysed")


def _is_rare(rows: pd.DataFrame) -> pd.Series:
    return _above_zero(0.01 - rows.p_value)


SESSION_ALARMS = {"sessions": _is_flagged, "sessions p<0.01": _is_rare}
# By rule: a result table with a row per room or more, and which of its rows are alarms; NaN for one not judged.
ALARMS: dict[str, tuple[str, Callable[[pd.DataFrame], pd.Series]]] = {
    "tampering": ("classroom_findings", _is_flagged),
    "tampering p<0.01": ("classroom_findings", _is_rare),
    "copying": ("copying_rooms", lambda rows: _above_zero(rows.reindex(columns=["pairs_flagged"]).pairs_flagged)),
    "changes p<0.01": ("change_rooms", _is_rare),
    "changes, states' rule": ("change_rooms", lambda rows: rows.state_rule_flag),
    "gains p<0.01": ("gain_rooms", _is_rare),
}
# These tables, named for their detectors, hold only the students worth a look: a room with no row has no alarm.
STUDENT_ALARMS: dict[str, tuple[str, Callable[[pd.DataFrame], pd.Series]]] = {
    "person_fit 1 in 1,000": ("person_fit", lambda rows: np.fmin(rows.lz_star_share, rows.change_share) < 0.001),
    "preknowledge": ("preknowledge", lambda rows: rows.flagged.fillna(False)),
    "timing effort<0.9": ("timing", lambda rows: rows.effort < NOTABLE_EFFORT),
}


def alarms(results: Frames) -> pd.DataFrame:
    """One row per rule and room that it judged: `rule`, the room, and `alarm`."""
    found = [
        results[table][ROOM].assign(rule=rule, alarm=is_alarm(results[table]).astype(float))
        for rule, (table, is_alarm) in ALARMS.items()
        if len(results.get(table, ()))
    ]
    rooms, coverage = results["classrooms"].query("n_answered > 0")[ROOM], results["coverage"].set_index("detector")
    for rule, (table, is_alarm) in STUDENT_ALARMS.items():
        if coverage.analysed[table]:
            students = results[table][ROOM].assign(alarm=is_alarm(results[table]).astype(float))
            found += [rooms.assign(rule=rule, alarm=0.0), students.assign(rule=rule)]
    # What was done in a room may be blamed on one of its sessions.
    if len(sessions := sessions_in(results)):
        for rows in (results["classroom_findings"], sessions):
            found.append(rows[ROOM].assign(rule="tampering or sessions", alarm=_is_flagged(rows).astype(float)))
    return _per_room(found)


def session_alarms(results: Frames) -> pd.DataFrame:
    """Like `alarms`, with each session's id as its `classroom_id`."""
    rows = sessions_in(results)
    named = rows[SESSION].set_axis(ROOM, axis=1)
    return _per_room([named.assign(rule=rule, alarm=each(rows).astype(float)) for rule, each in SESSION_ALARMS.items()])


def sessions_in(results: Frames) -> pd.DataFrame:
    return results.get(SESSION_FINDINGS.name, pd.DataFrame()).reindex(columns=SESSION_FINDINGS.names)


def _per_room(found: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(found).dropna(subset="alarm").groupby(["rule", *ROOM], as_index=False).alarm.max()
