"""Students who did better, or went faster, on the items that the key marks as compromised."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scoreaudit.detectors.ability import ABILITY, considered_answers
from scoreaudit.detectors.base import CannotFit, Detector, Evidence, Frames, Model, Work
from scoreaudit.detectors.findings import JUDGED_ROOMS
from scoreaudit.detectors.notable import student_rows
from scoreaudit.detectors.tampering import CHECKED_LEVELS, with_check
from scoreaudit.detectors.timing import TIMES, times
from scoreaudit.stats.arrays import Bools, Floats
from scoreaudit.stats.calibration import q_values
from scoreaudit.stats.irt_posterior import scored
from scoreaudit.stats.preknowledge import joint_tail, on_empirical_null
from scoreaudit.stats.response_times import SpeedGap, speed_gap
from scoreaudit.stats.two_parts import excess_in_part, likelihood_root
from scoreaudit.warehouse.schema import ROOM
from scoreaudit.warehouse.tables.classrooms import CALIBRATION
from scoreaudit.warehouse.tables.students import PREKNOWLEDGE

FEWEST_OTHER_ITEMS, FEWEST_TO_CALIBRATE, NOTABLE_P = 5, 200, 0.001
RIGHT_IF_KNOWN, RAPID_RIGHT_IF_KNOWN = 0.5, 0.8


@dataclass(frozen=True)
class CompromisedItems:
    is_compromised: Bools  # (items,)


def _find_items(work: Work) -> CompromisedItems:
    marked = work.sheet.forms.scored.compromised.eq(True).groupby(work.sheet.forms.scored["item"]).any().to_numpy(bool)
    if not marked.any():
        raise CannotFit("the key marks no item as compromised")
    if (~marked).sum() < FEWEST_OTHER_ITEMS:
        raise CannotFit(
            f"fewer than {FEWEST_OTHER_ITEMS} items are not compromised, so there is nothing to compare with"
        )
    return CompromisedItems(marked)


COMPROMISED = Model("compromised_items", CompromisedItems, _find_items)


def score_students(work: Work) -> Frames:
    answers, binary = considered_answers(work), work[ABILITY].binary
    leaked = work[COMPROMISED].is_compromised[answers.items]
    guessed, speed = _guesses_and_speed(work, leaked)
    scores = scored(answers.hide(guessed))
    n_leaked, n_others = ((cells & (scores.options >= 0)).sum(axis=1) for cells in (leaked, ~leaked))
    tested = np.flatnonzero((n_leaked > 0) & (n_others >= FEWEST_OTHER_ITEMS))
    scores, leaked = scores.take(tested), leaked[tested]
    excess = excess_in_part(scores, binary, leaked)
    rows = student_rows(
        work.sheet,
        tested,
        n_compromised=n_leaked[tested],
        compromised_right=excess.right,
        expected_right=excess.expected,
        answers_root=likelihood_root(scores, binary, leaked),
        time_ratio=np.exp(-speed.gap[tested]),
        times_root=speed.root[tested],
        own_spread=speed.own_spread[tested],
    )
    return {PREKNOWLEDGE.name: rows}


def _guesses_and_speed(work: Work, leaked: Bools) -> tuple[Bools, SpeedGap]:
    """Rapid guesses would pass for speed on compromised items, and for weakness on the others, so they are left out.

    They are told from answers known by heart by how few of them are right.
    """
    try:
        model = work[TIMES]
    except CannotFit:
        return np.zeros_like(leaked), SpeedGap(*np.full((3, len(leaked)), np.nan))
    answers, seconds = work.sheet.answers, times(work)
    is_rapid = seconds < model.rapid_below[answers.items]
    guesses = (is_rapid & answers.right).sum(axis=1) < RAPID_RIGHT_IF_KNOWN * is_rapid.sum(axis=1)
    guessed = is_rapid & guesses[:, None]
    return guessed, speed_gap(np.where(guessed, np.nan, seconds), answers.items, model, leaked)


def judge_students(evidence: Evidence) -> Frames:
    rows, settings = evidence.frames[PREKNOWLEDGE.name], evidence.settings.preknowledge
    rows, own_spread = rows.drop(columns="own_spread").assign(n_tested=len(rows)), rows.own_spread.to_numpy()
    if len(rows) < FEWEST_TO_CALIBRATE:
        reason = f"{len(rows)} students could be tested, and calibration needs {FEWEST_TO_CALIBRATE}"
        evidence.skipped["preknowledge"] = reason
        return {PREKNOWLEDGE.name: rows.assign(note=reason)[: len(rows) * (settings.keep == "all")]}
    p_values = _p_values(rows, own_spread)
    is_withheld = _in_flagged_rooms(rows, evidence)
    q = q_values(np.where(is_withheld, np.nan, p_values), len(rows))
    is_flagged = q <= settings.false_discovery_rate
    judged = rows.assign(
        p_value=p_values,
        q_value=q,
        flagged=pd.arrays.BooleanArray(is_flagged, is_withheld),
        note=np.array([None, "the room is flagged, so the answers may not be the child's own"], object)[
            is_withheld * 1
        ],
    )
    observed = (p_values[:, None] < CHECKED_LEVELS).sum(axis=0)
    return {
        PREKNOWLEDGE.name: judged[is_flagged | (p_values < NOTABLE_P) | (settings.keep == "all")],
        CALIBRATION.name: with_check(evidence, "preknowledge", CHECKED_LEVELS, len(rows), observed),
    }


def _p_values(rows: pd.DataFrame, own_spread: Floats) -> Floats:
    """An erratic student's speed says less, and speed says nothing for one who got most of those items wrong."""
    times_z = on_empirical_null(rows.times_root.to_numpy() / np.maximum(own_spread, 1))
    mostly_wrong = (rows.compromised_right < RIGHT_IF_KNOWN * rows.n_compromised).to_numpy()
    times_z = np.where(mostly_wrong, np.minimum(times_z, 0), times_z)
    return joint_tail(on_empirical_null(rows.answers_root.to_numpy()), times_z)


def _in_flagged_rooms(rows: pd.DataFrame, evidence: Evidence) -> Bools:
    rooms = evidence.frames.get(JUDGED_ROOMS, pd.DataFrame())
    if "flagged" not in rooms:
        return np.zeros(len(rows), bool)
    return pd.MultiIndex.from_frame(rows[ROOM]).isin(pd.MultiIndex.from_frame(rooms.loc[rooms.flagged, ROOM]))


PREKNOWLEDGE_OF_ITEMS = Detector(
    "preknowledge", (PREKNOWLEDGE, CALIBRATION), (COMPROMISED, ABILITY), score_students, judge_students, (TIMES,)
)
