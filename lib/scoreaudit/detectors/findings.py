"""One finding for every room and session in the input. It is `clear` only if it was tested."""

import numpy as np
import pandas as pd

from scoreaudit.detectors.base import Evidence
from scoreaudit.sheets.met import SESSION
from scoreaudit.sheets.sheet import AT_FAULT
from scoreaudit.warehouse.schema import ROOM
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_FINDINGS, CLASSROOMS
from scoreaudit.warehouse.tables.sessions import SESSION_FINDINGS

NOTABLE_P = 0.01
LOW_SENSITIVITY = 0.25  # under this, `clear` says little, and every list of the test's rooms must say so
JUDGED_ROOMS = "judged_rooms"  # the frame that the tampering detector leaves, with `flagged` and p and q
SESSIONS, JUDGED_SESSIONS = "sessions", "judged_sessions"
RELIEVED_ROOMS, RELIEVED_SESSIONS = "relieved_rooms", "relieved_sessions"  # scored without another group's answers

PATTERN_WORDS = {
    "block": "a stretch of items that too many students got all right",
    "run": "runs of right answers that start at the same item",
    "scattered": "a set of items that the same students all got right",
    "spread": "unexpected right answers spread through some students' tests",
    "own_blocks": "a stretch of unexpected right answers on each of several students' tests",
    "chosen": "unexpected right answers for students who stood together in last year's scores or just under some score",
    "narrowed": "a set of items on which too many were right, and the rest chose one wrong option",
    "same_sheets": "identical tests, wrong answers included",
    "leak": "a set of items that students in several rooms all got right",
    "wrong_key": "a stretch of identical answers, some of them wrong",
    "coached": "more points than the same students' other answers and scores lead one to expect, on hard items too",
    "open_items": "more points on typed and rubric items than the students' other answers lead one to expect",
    "changes": "too many answers changed from wrong to right",
}


def classroom_findings(evidence: Evidence) -> pd.DataFrame:
    frames, fewest = evidence.frames, evidence.settings.tampering.min_students
    rooms = frames[CLASSROOMS.name].drop(columns="n_students")
    why_not = evidence.skipped.get("tampering", f"fewer than {fewest} students have answers to score")
    rooms = _with_status(rooms, frames.get(JUDGED_ROOMS), ROOM, "rooms", why_not)
    reason, is_at_fault = rooms.reason.to_numpy(object, copy=True), (rooms.n_left_out > 0).to_numpy()
    is_lost = is_at_fault & rooms.p_value.isna().to_numpy() & (rooms.n_answered < fewest).to_numpy()
    reason[is_lost] = [AT_FAULT + cause for cause in rooms.fault[is_lost]]
    reason[is_at_fault & ~is_lost] += "; some students were left out for a fault in the data"
    reason[rooms.filled_endings > 0] += "; filled-in endings, which are not tampering, were left out"
    if len(relieved := frames.get(RELIEVED_ROOMS, rooms[:0])):
        reason[is_among(rooms[ROOM], relieved[ROOM])] += "; answers given in a suspect session were left out"
        rooms = rooms.merge(relieved.filter([*ROOM, "p_with_sessions"]), "left", ROOM)
    return rooms.assign(reason=reason, n_students=rooms.n_answered).filter(CLASSROOM_FINDINGS.names)


def session_findings(evidence: Evidence, unfitted: str | None) -> pd.DataFrame:
    """unfitted: why the test has no model of honest sessions."""
    frames, skipped, fewest = evidence.frames, evidence.skipped, evidence.settings.tampering.min_students
    if SESSIONS not in frames:
        return pd.DataFrame()
    why_not = skipped.get("sessions", f"fewer than {fewest} students have answers to score")
    if JUDGED_SESSIONS not in frames:
        why_not = unfitted or skipped.get("tampering", why_not)
    sessions = _with_status(frames[SESSIONS], frames.get(JUDGED_SESSIONS), SESSION, "sessions", why_not)
    reason = sessions.reason.to_numpy(object, copy=True)
    if "proctor_p" in sessions:
        counts = sessions.proctor_p.notna() & sessions.p_value.isna() & sessions.proctor_id.notna()
        reason[counts.to_numpy()] += "; it counts towards its proctor's finding"
    if len(relieved := frames.get(RELIEVED_SESSIONS, sessions[:0])):
        reason[is_among(sessions[SESSION], relieved[SESSION])] += "; students of a suspect class were left out"
    return sessions.assign(reason=reason).filter(SESSION_FINDINGS.names)


def _with_status(
    groups: pd.DataFrame, judged: pd.DataFrame | None, ids: list[str], noun: str, why_not: str
) -> pd.DataFrame:
    groups = groups if judged is None else groups.merge(judged, on=ids, how="left")
    groups = groups.reindex(columns=list(dict.fromkeys([*groups, "p_value", "flagged", "pattern", "sensitivity"])))
    is_flagged, is_tested = groups.flagged.eq(True).to_numpy(), groups.p_value.notna().to_numpy()
    is_notable, is_dim = (groups.p_value < NOTABLE_P).to_numpy(), (groups.sensitivity < LOW_SENSITIVITY).to_numpy()
    reasons = [
        (is_flagged, groups.pattern.astype(object).map(PATTERN_WORDS).fillna(f"answers that few honest {noun} give")),
        (is_notable, f"unusual, but not enough for a flag among this many {noun}"),
        (is_tested & is_dim, "not flagged"),
        (is_tested, "no sign of tampering"),
    ]
    reason = np.select([case for case, _ in reasons], [words for _, words in reasons], why_not).astype(object)
    reason[is_tested & is_dim & ~is_flagged] += "; most tampering could not be seen on this test"
    return groups.assign(status=np.select([is_flagged, is_tested], ["flagged", "clear"], "not_analysed"), reason=reason)


def is_among(rows: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """Columns are matched by their order."""
    return pd.MultiIndex.from_frame(rows).isin(pd.MultiIndex.from_frame(others))
