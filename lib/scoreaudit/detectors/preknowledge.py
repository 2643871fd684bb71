"""Students who did better, or went faster, on the items that the key marks as compromised."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scoreaudit.detectors.ability import ABILITY, considered_answers
from scoreaudit.detectors.base import CannotFit, Detector, Evidence, Frames, Model, Work
from scoreaudit.detectors.checks import with_check
from scoreaudit.detectors.findings import JUDGED_ROOMS
from scoreaudit.detectors.notable import student_rows
from scoreaudit.detectors.timing import TIMES, times
from scoreaudit.sheets.sheet import NEEDS_A_FORM
from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Bools, Floats
from scoreaudit.stats.calibration import q_values
from scoreaudit.stats.irt import BinaryModel
from scoreaudit.stats.irt.posterior import scored
from scoreaudit.stats.students.preknowledge import joint_tail, on_empirical_null
from scoreaudit.stats.students.response_times import SpeedGap, speed_gap
from scoreaudit.stats.students.two_parts import excess_in_part, likelihood_root
from scoreaudit.warehouse.schema import ROOM
from scoreaudit.warehouse.tables.classrooms import CALIBRATION
from scoreaudit.warehouse.tables.students import PREKNOWLEDGE

FEWEST_OTHER_ITEMS, FEWEST_TO_CALIBRATE, NOTABLE_P = 5, 200, 0.001
RIGHT_IF_KNOWN, RAPID_RIGHT_IF_KNOWN, FEWEST_FOR_SPEED = 0.5, 0.8, 3
SLOWEST_GUESS = 3  # times the threshold of a rapid answer, for a student who is seen to guess
ENDING = 1 / 3
IN_FLAGGED_ROOM = "the room is flagged, so the answers may not be the child's own"
ONLY_AT_THE_END = "the items that are not compromised lie at the end, where running out of time would look the same"


@dataclass(frozen=True)
class CompromisedItems:
    is_compromised: Bools  # (items,)


def _find_items(work: Work) -> CompromisedItems:
    if work.sheet.forms.is_bank:
        raise CannotFit(NEEDS_A_FORM)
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
    answers_root = likelihood_root(scores, binary, leaked)
    rows = student_rows(
        work.sheet,
        tested,
        n_compromised=n_leaked[tested],
        compromised_right=excess.right,
        expected_right=excess.expected,
        answers_root=answers_root,
        guarded_root=_without_ending(answers_root, scores, binary, leaked, np.isnan(speed.root[tested])),
        time_ratio=np.exp(-speed.gap[tested]),
        times_root=speed.root[tested],
        own_spread=speed.own_spread[tested],
    )
    return {PREKNOWLEDGE.name: rows}


def _without_ending(roots: Floats, scores: Answers, binary: BinaryModel, leaked: Bools, untimed: Bools) -> Floats:
    """Without times, guessing at the end would pass for weakness on the other items, so the late ones are left out."""
    scores, leaked, roots = scores.take(untimed), leaked[untimed], roots.copy()
    is_late = np.arange(leaked.shape[1]) >= (1 - ENDING) * scores.form_lengths[scores.form, None]
    scores = scores.hide(is_late & ~leaked)
    enough = (~leaked & (scores.options >= 0)).sum(axis=1) >= FEWEST_OTHER_ITEMS
    roots[untimed] = np.where(enough, likelihood_root(scores, binary, leaked), np.nan)
    return roots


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
    guessed = (seconds < SLOWEST_GUESS * model.rapid_below[answers.items]) & guesses[:, None]
    return guessed, speed_gap(np.where(guessed, np.nan, seconds), answers.items, model, leaked)


def judge_students(evidence: Evidence) -> Frames:
    rows, settings = evidence.frames[PREKNOWLEDGE.name], evidence.settings.preknowledge
    n_tested, keep_all = int(rows.guarded_root.count()), settings.keep == "all"
    published = rows.filter(PREKNOWLEDGE.names).assign(n_tested=n_tested)
    if n_tested < FEWEST_TO_CALIBRATE:
        too_few = f"{n_tested} students could be tested, and calibration needs {FEWEST_TO_CALIBRATE}"
        reason = evidence.skipped["preknowledge"] = too_few if len(rows) < FEWEST_TO_CALIBRATE else ONLY_AT_THE_END
        return {PREKNOWLEDGE.name: published.assign(note=reason)[: len(rows) * keep_all]}
    p_values = _p_values(rows)
    q = q_values(np.where(_in_flagged_rooms(rows, evidence), np.nan, p_values), n_tested)
    is_flagged = q <= settings.false_discovery_rate
    judged = published.assign(
        p_value=p_values,
        q_value=q,
        flagged=pd.arrays.BooleanArray(is_flagged, np.isnan(q)),
        note=np.array([None, IN_FLAGGED_ROOM, ONLY_AT_THE_END], object)[1 * np.isnan(q) + np.isnan(p_values)],
    )
    return {
        PREKNOWLEDGE.name: judged[is_flagged | (p_values < NOTABLE_P) | keep_all],
        CALIBRATION.name: with_check(evidence, "preknowledge", p_values),
    }


def _p_values(rows: pd.DataFrame) -> Floats:
    """An erratic student's speed says less, and speed says nothing on an item or two, or on items mostly wrong."""
    times_z = on_empirical_null((rows.times_root / np.maximum(rows.own_spread, 1)).to_numpy())
    says_nothing = (rows.compromised_right < RIGHT_IF_KNOWN * rows.n_compromised) | (
        rows.n_compromised < FEWEST_FOR_SPEED
    )
    times_z = np.where(says_nothing, np.minimum(times_z, 0), times_z)
    return joint_tail(on_empirical_null(rows.guarded_root.to_numpy()), times_z)


def _in_flagged_rooms(rows: pd.DataFrame, evidence: Evidence) -> Bools:
    rooms = evidence.frames.get(JUDGED_ROOMS, pd.DataFrame())
    if "flagged" not in rooms:
        return np.zeros(len(rows), bool)
    return pd.MultiIndex.from_frame(rows[ROOM]).isin(pd.MultiIndex.from_frame(rooms.loc[rooms.flagged, ROOM]))


PREKNOWLEDGE_OF_ITEMS = Detector(
    "preknowledge", (PREKNOWLEDGE, CALIBRATION), (COMPROMISED, ABILITY), score_students, judge_students, (TIMES,)
)
