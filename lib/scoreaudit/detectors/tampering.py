"""The calibrated judgement of every room's tampering score, which sets its status."""

import numpy as np
import pandas as pd

from scoreaudit.detectors.ability import ABILITY, ROOM_EFFECTS, SHARED, abilities, achievement
from scoreaudit.detectors.accounts import room_accounts, student_accounts, tampering
from scoreaudit.detectors.base import Detector, Evidence, Frames, Work, list_column
from scoreaudit.detectors.checks import with_check
from scoreaudit.detectors.findings import JUDGED_ROOMS, NOTABLE_P
from scoreaudit.detectors.item_parameters import item_parameters
from scoreaudit.detectors.sensitivity import PLANTED, sensitivity
from scoreaudit.stats.arrays import Floats
from scoreaudit.stats.calibration import RoomCalibration, q_values
from scoreaudit.stats.tampering.answer_changes import tampering_evidence
from scoreaudit.warehouse.schema import ROOM
from scoreaudit.warehouse.tables.classrooms import CALIBRATION, SENSITIVITY, SHARED_PATTERNS, TAMPERING_STUDENTS
from scoreaudit.warehouse.tables.item_parameters import ITEM_PARAMETERS
from scoreaudit.warehouse.tables.signals import CHANGE_ROOMS

SCORED_ROOMS = "scored_rooms"
FEWEST_AGAINST_A_REFERENCE = 150  # or one flag in a small district would make a second far too easy
STRONG_P, OVERWHELMING_P = 1e-4, 2e-6
BEYOND_TEACHING = np.log(10_000)  # a ratio to the unusual honest rooms, with their prior weights
BY_ERASURES = np.log(20)


def score_rooms(work: Work) -> Frames:
    sheet, scores = work.sheet, tampering(work).scores
    rooms = sheet.rooms.join(room_accounts(work)).assign(
        size=sheet.room_sums(sheet.answered),
        achievement=achievement(work, abilities(work)),
        tamper_score=scores.score,
        over_unusual=scores.log_tampered - scores.log_unusual,
    )
    pattern, item = np.nonzero(work[SHARED].items)
    items = list_column(sheet.forms.items.item_id.to_numpy(str)[item], pattern, len(work[SHARED].items))
    return {
        SCORED_ROOMS: rooms[rooms["size"] >= work.settings.tampering.min_students],
        TAMPERING_STUDENTS.name: student_accounts(work),
        # Every bundle gives these two alike.
        SHARED_PATTERNS.name: pd.DataFrame({"shared_pattern": np.arange(len(items)) + 1.0, "items": items}),
        PLANTED.name: pd.DataFrame(vars(work[PLANTED])).reset_index(),
        **item_parameters(work),
    }


def judge_rooms(evidence: Evidence) -> Frames:
    frames, settings = evidence.frames, evidence.settings.tampering
    rooms, students = _with_changes(frames[SCORED_ROOMS], evidence), frames[TAMPERING_STUDENTS.name]
    if len(rooms) < (settings.min_rooms if evidence.room_calibration is None else 1):
        evidence.skipped["tampering"] = (
            f"the test has {len(rooms)} rooms of {settings.min_students} or more students, "
            f"and calibration needs {settings.min_rooms}"
        )
        return {
            JUDGED_ROOMS: rooms,
            **{table.name: frames[table.name][:0] for table in (TAMPERING_STUDENTS, SHARED_PATTERNS)},
        }
    traits = [rooms[name].to_numpy(float) for name in ("tamper_score", "size", "achievement")]
    calibration = evidence.room_calibration or RoomCalibration.fit(*traits)
    p_values = calibration.p_values(*traits)
    n_tested = len(rooms) if evidence.room_calibration is None else max(len(rooms), FEWEST_AGAINST_A_REFERENCE)
    planted = frames[PLANTED.name].drop_duplicates("index")
    seen = sensitivity(planted, calibration, p_values, n_tested, settings.false_discovery_rate)
    rooms = rooms.assign(
        p_value=p_values,
        q_value=q_values(p_values, n_tested),
        sensitivity=seen.n_flagged.sum() / seen.n_planted.sum() if len(seen) else np.nan,
    )
    rooms["flagged"] = rooms.q_value <= settings.false_discovery_rate
    rooms["shared_pattern"] = rooms.shared_pattern.where(rooms.flagged)
    notable = rooms.loc[rooms.flagged | (rooms.p_value < NOTABLE_P), ROOM]
    return {
        JUDGED_ROOMS: rooms.join(_strengths(rooms[rooms.flagged])),
        TAMPERING_STUDENTS.name: students.merge(notable, on=ROOM),
        SHARED_PATTERNS.name: _shared_patterns(frames[SHARED_PATTERNS.name], rooms),
        SENSITIVITY.name: seen,
        CALIBRATION.name: with_check(evidence, "tampering", p_values),
    }


def _with_changes(rooms: pd.DataFrame, evidence: Evidence) -> pd.DataFrame:
    """The changes are judged given the final scores, so the two likelihood ratios multiply."""
    added: Floats = np.zeros(len(rooms))
    if "changes" not in evidence.skipped:
        scores = rooms[ROOM].merge(evidence.frames[CHANGE_ROOMS.name], on=ROOM, how="left").change_score
        added = tampering_evidence(scores.to_numpy(float))
    return rooms.assign(
        tamper_score=rooms.tamper_score + added,
        from_changes=added,
        pattern=rooms.pattern.astype(object).mask(added > np.maximum(rooms.tamper_score, 0), "changes"),
    )


def _strengths(flagged: pd.DataFrame) -> pd.DataFrame:
    """No teaching leaves erasures. Nothing is overwhelming that teaching could explain, whatever its p-value."""
    is_beyond = (flagged.over_unusual > BEYOND_TEACHING) | (flagged.from_changes > BY_ERASURES)
    levels = [is_beyond & (flagged.p_value < OVERWHELMING_P), flagged.p_value < STRONG_P]
    strength = np.select(levels, ["overwhelming", "strong"], "borderline")
    return pd.DataFrame({"strength": strength, "teaching_could_explain": ~is_beyond.astype("boolean")}, flagged.index)


def _shared_patterns(patterns: pd.DataFrame, rooms: pd.DataFrame) -> pd.DataFrame:
    counts = rooms.groupby("shared_pattern", as_index=False).school_id.agg(n_rooms="size", n_schools="nunique")
    return patterns.drop_duplicates("shared_pattern").merge(counts, on="shared_pattern")


TAMPERING = Detector(
    "tampering",
    (TAMPERING_STUDENTS, SHARED_PATTERNS, SENSITIVITY, CALIBRATION, ITEM_PARAMETERS),
    (ABILITY, ROOM_EFFECTS, SHARED, PLANTED),
    score_rooms,
    judge_rooms,
)
