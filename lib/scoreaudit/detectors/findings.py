"""One finding for every room in the input. A room is `clear` only if it was tested."""

import numpy as np
import pandas as pd

from scoreaudit.detectors.base import Evidence
from scoreaudit.sheets.sheet import AT_FAULT
from scoreaudit.warehouse.schema import ROOM
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_FINDINGS, CLASSROOMS

NOTABLE_P = 0.01
LOW_SENSITIVITY = 0.25  # under this, `clear` says little, and every list of the test's rooms must say so
JUDGED_ROOMS = "judged_rooms"  # the frame that the tampering detector leaves, with `flagged` and p and q

PATTERN_WORDS = {
    "block": "a stretch of items that too many students got all right",
    "run": "runs of right answers that start at the same item",
    "scattered": "a set of items that the same students all got right",
    "spread": "unexpected right answers spread through some students' sheets",
    "own_blocks": "a stretch of unexpected right answers on each of several sheets",
    "chosen": "unexpected right answers for students who stood together in last year's scores or just under some score",
    "narrowed": "a set of items on which too many were right, and the rest chose one wrong option",
    "same_sheets": "identical sheets, wrong answers included",
    "leak": "a set of items that students in several rooms all got right",
    "wrong_key": "a stretch of identical answers, some of them wrong",
    "changes": "too many answers changed from wrong to right",
}


def classroom_findings(evidence: Evidence) -> pd.DataFrame:
    rooms = evidence.frames[CLASSROOMS.name].drop(columns="n_students")
    fewest = evidence.settings.tampering.min_students
    if JUDGED_ROOMS in evidence.frames:
        rooms = rooms.merge(evidence.frames[JUDGED_ROOMS], on=ROOM, how="left")
    rooms = rooms.reindex(columns=list(dict.fromkeys([*rooms, "p_value", "flagged", "pattern", "sensitivity"])))
    is_flagged, is_tested = rooms.flagged.eq(True).to_numpy(), rooms.p_value.notna().to_numpy()
    why_not = evidence.skipped.get("tampering", f"fewer than {fewest} students have answers to score")
    is_notable, is_dim = (rooms.p_value < NOTABLE_P).to_numpy(), (rooms.sensitivity < LOW_SENSITIVITY).to_numpy()
    reasons = [
        (is_flagged, rooms.pattern.astype(object).map(PATTERN_WORDS).fillna("answers that few honest rooms give")),
        (is_notable, "unusual, but not enough for a flag among this many rooms"),
        (is_tested & is_dim, "not flagged"),
        (is_tested, "no sign of tampering"),
    ]
    reason = np.select([case for case, _ in reasons], [words for _, words in reasons], why_not).astype(object)
    reason[is_tested & is_dim & ~is_flagged] += "; most tampering could not be seen on this test"
    is_at_fault = (rooms.n_left_out > 0).to_numpy()
    is_lost = is_at_fault & ~is_tested & (rooms.n_answered < fewest).to_numpy()
    reason[is_lost] = [AT_FAULT + cause for cause in rooms.fault[is_lost]]
    reason[is_at_fault & ~is_lost] += "; some sheets were left out for a fault in the data"
    reason[rooms.filled_endings > 0] += "; filled-in endings, which are not tampering, were left out"
    findings = rooms.assign(
        status=np.select([is_flagged, is_tested], ["flagged", "clear"], "not_analysed"),
        reason=reason,
        n_students=rooms.n_answered,
    )
    return findings[[name for name in CLASSROOM_FINDINGS.names if name in findings]]
