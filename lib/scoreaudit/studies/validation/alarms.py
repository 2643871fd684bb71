"""What counts as an alarm about a room, for each rule that `validate` compares but the paper's."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from scoreaudit.detectors.base import Frames
from scoreaudit.detectors.timing import NOTABLE_EFFORT
from scoreaudit.warehouse.schema import ROOM


def _above_zero(values: pd.Series) -> pd.Series:
    return (values > 0).where(values.notna())


# By rule: a result table with a row per room or more, and which of its rows are alarms; NaN for one not judged.
ALARMS: dict[str, tuple[str, Callable[[pd.DataFrame], pd.Series]]] = {
    "tampering": ("classroom_findings", lambda rows: (rows.status == "flagged").where(rows.status != "not_analysed")),
    "tampering p<0.01": ("classroom_findings", lambda rows: _above_zero(0.01 - rows.p_value)),
    "copying": ("copying_rooms", lambda rows: _above_zero(rows.reindex(columns=["pairs_flagged"]).pairs_flagged)),
    "changes p<0.01": ("change_rooms", lambda rows: _above_zero(0.01 - rows.p_value)),
    "changes, states' rule": ("change_rooms", lambda rows: rows.state_rule_flag),
    "gains p<0.01": ("gain_rooms", lambda rows: _above_zero(0.01 - rows.p_value)),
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
    return pd.concat(found).dropna(subset="alarm").groupby(["rule", *ROOM], as_index=False).alarm.max()
