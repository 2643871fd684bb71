"""The tampering score of every room, its evidence, and the calibrated judgement that sets a room's status."""

import numpy as np
import pandas as pd

from scoreaudit.detectors.ability import ABILITY, ROOM_EFFECTS, abilities, considered_answers, honest_rooms
from scoreaudit.detectors.base import Detector, Evidence, Frames, Work, list_column, once_per_sheet
from scoreaudit.detectors.checks import with_check
from scoreaudit.detectors.findings import JUDGED_ROOMS
from scoreaudit.detectors.item_parameters import item_parameters
from scoreaudit.stats.calibration import RoomCalibration, q_values
from scoreaudit.stats.tampering import Tampering, score_tampering
from scoreaudit.warehouse.schema import ROOM
from scoreaudit.warehouse.tables.classrooms import CALIBRATION, TAMPERING_STUDENTS
from scoreaudit.warehouse.tables.item_parameters import ITEM_PARAMETERS

SCORED_ROOMS = "scored_rooms"
EVIDENCE_BELOW_P = 0.01


@once_per_sheet
def tampering(work: Work) -> Tampering:
    return score_tampering(considered_answers(work), work.sheet.room_bounds, honest_rooms(work), work[ROOM_EFFECTS])


def score_rooms(work: Work) -> Frames:
    sheet, found, ability = work.sheet, tampering(work), abilities(work)
    is_suspect = found.touched > 0.5
    expected = ability.prior_mean if work[ABILITY].score_names else ability.mean
    rooms = sheet.rooms.assign(
        size=sheet.room_sums(sheet.answered),
        achievement=sheet.room_means(np.where(sheet.answered, expected, np.nan)),
        tamper_score=found.score,
        pattern=found.pattern,
        suspect_items=_suspect_items(work, found),
        n_suspect_students=sheet.room_sums(is_suspect & sheet.answered),
        points_gained=sheet.room_sums(found.touched * found.points),
    )
    # A room that scores below 0 is likelier honest than not, even before the rarity of cheating is counted.
    listed = np.flatnonzero(sheet.answered & (found.score > 0)[sheet.room])
    rows, places = np.nonzero(found.cells[listed] & (found.pattern != "spread")[sheet.room[listed], None])
    students = (
        sheet.students[[*ROOM, "student_id"]]
        .iloc[listed]
        .assign(
            touched_chance=found.touched[listed],
            points_gained=found.points[listed],
            positions=list_column(sheet.forms.positions[sheet.form[listed[rows]], places], rows, len(listed)),
        )
    )
    return {
        SCORED_ROOMS: rooms[rooms["size"] >= work.settings.tampering.min_students],
        TAMPERING_STUDENTS.name: students,
        **item_parameters(work),
    }


def _suspect_items(work: Work, found: Tampering) -> pd.arrays.ArrowExtensionArray:
    """The items in the pattern for at least half of the touched students who had them."""
    sheet, n_items = work.sheet, work.sheet.answers.n_items
    touched = np.flatnonzero((found.touched > 0.3) & (found.pattern != "spread")[sheet.room])
    room_items = sheet.room[touched, None] * n_items + sheet.answers.items[touched]
    had, cell = np.unique(room_items, return_inverse=True)
    in_pattern = np.bincount(cell.ravel(), found.cells[touched].ravel()) / np.bincount(cell.ravel())
    rooms, items = np.divmod(had[in_pattern >= 0.5], n_items)
    return list_column(sheet.forms.items.item_id.to_numpy(str)[items], rooms, len(sheet.rooms))


def judge_rooms(evidence: Evidence) -> Frames:
    rooms, settings = evidence.frames[SCORED_ROOMS], evidence.settings.tampering
    students = evidence.frames[TAMPERING_STUDENTS.name]
    if len(rooms) < settings.min_rooms and evidence.room_calibration is None:
        evidence.skipped["tampering"] = (
            f"the test has {len(rooms)} rooms of {settings.min_students} or more students, "
            f"and calibration needs {settings.min_rooms}"
        )
        return {JUDGED_ROOMS: rooms, TAMPERING_STUDENTS.name: students[:0]}
    traits = [rooms[name].to_numpy(float) for name in ("tamper_score", "size", "achievement")]
    p_values = (evidence.room_calibration or RoomCalibration.fit(*traits)).p_values(*traits)
    rooms = rooms.assign(p_value=p_values, q_value=q_values(p_values, len(rooms)))
    rooms["flagged"] = rooms.q_value <= settings.false_discovery_rate
    notable = rooms.loc[rooms.flagged | (rooms.p_value < EVIDENCE_BELOW_P), ROOM]
    return {
        JUDGED_ROOMS: rooms,
        TAMPERING_STUDENTS.name: students.merge(notable, on=ROOM),
        CALIBRATION.name: with_check(evidence, "tampering", p_values),
    }


TAMPERING = Detector(
    "tampering", (TAMPERING_STUDENTS, CALIBRATION, ITEM_PARAMETERS), (ABILITY, ROOM_EFFECTS), score_rooms, judge_rooms
)
