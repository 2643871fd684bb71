"""A test that is judged against a state's reference: the models that it borrows, and the sheet that they are given."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from scoreaudit.detectors.answer_changes import HONEST_CHANGES
from scoreaudit.detectors.base import CannotFit, Detector, Work
from scoreaudit.detectors.coaching import HONEST_CLASSES, HONEST_SESSIONS
from scoreaudit.detectors.tampering import TAMPERING
from scoreaudit.settings import Settings
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.arrays import Floats
from scoreaudit.stats.calibration import RoomCalibration
from scoreaudit.warehouse.packing import model_from

LENT = {model.name: model for model in (*TAMPERING.models, HONEST_CHANGES)}
NEVER_LENT = {
    model.name: CannotFit("a reference covers only classes and multiple choice")
    for model in (HONEST_CLASSES, HONEST_SESSIONS)
}
YARDSTICK, YARDSTICK_WITH_CHANGES = "reference", "reference_with_changes"
CHANGE_RECORDS = ("first_answers", "wrong_to_right")
NEARLY_ALL = 0.9  # of students


@dataclass(frozen=True)
class Yardstick:
    """The state's scales. It is kept among a test's models."""

    source: str
    changes: str  # the one of CHANGE_RECORDS that counts in the scores; empty if neither does
    share_right: Floats  # (2,): its mean and sd
    lent: tuple[str, ...]  # the names of the models that go with it
    calibration: RoomCalibration


def change_record(sheet: Sheet) -> str:
    """How nearly all the students' changes are known, if they are."""
    is_known = sheet.students.loc[sheet.answered, list(CHANGE_RECORDS)].notna()
    is_known["wrong_to_right"] &= ~is_known.first_answers
    return next((name for name in CHANGE_RECORDS if is_known[name].mean() >= NEARLY_ALL), "")


def shares_right(sheet: Sheet) -> Floats:
    lengths = np.maximum(sheet.answers.form_lengths[sheet.form], 1)
    return np.where(sheet.answered, sheet.answers.right.sum(axis=1) / lengths, np.nan)


def on_common_ground(sheet: Sheet, share_right: Floats, with_changes: bool) -> Sheet:
    """Only what means the same in a state and a district. Each standardises its scores among its own students."""
    students = sheet.students.drop(columns=sheet.other_scores)
    students["score"] = (shares_right(sheet) - share_right[0]) / share_right[1]
    if not with_changes:
        students["first_answers"] = pd.Series(None, students.index, students.first_answers.dtype)
        students["wrong_to_right"] = np.nan
    return Sheet(sheet.test, students, sheet.forms)


def borrowed_models(sheet: Sheet, settings: Settings) -> dict[str, Any]:
    """By name; none if the test has no reference, or no answers."""
    reference = sheet.forms.reference
    if reference is None or not sheet.answered.any():
        return {}
    if reference["unsuited"]:
        return NEVER_LENT | {
            model.name: CannotFit(f"the reference {reference['unsuited']}") for model in TAMPERING.models
        }
    packed = {model["model"].as_py(): model["parameters"].values for model in reference.row["models"][0].values}
    offered = [model_from(packed[name], Yardstick) for name in (YARDSTICK_WITH_CHANGES, YARDSTICK) if name in packed]
    own_record = change_record(sheet) if "changes" in settings.detectors else ""
    yardstick = next(each for each in offered if each.changes in (own_record, ""))
    models = {name: model_from(packed[name], LENT[name].kind) for name in yardstick.lent}
    if not yardstick.changes and sheet.students[list(CHANGE_RECORDS)].notna().any(axis=None):
        why = "the reference and this test do not both have nearly all students' changes, recorded in the same way"
        models[HONEST_CHANGES.name] = CannotFit(why)
    return models | NEVER_LENT | {YARDSTICK: yardstick}


def borrows(detector: Detector, yardstick: Yardstick | None) -> bool:
    lent = yardstick.lent if yardstick else ()
    return any(model.name in lent for model in (*detector.models, *detector.optional_models))


def as_the_state_saw_it(work: Work) -> Work:
    """For the detectors that borrow: their scores must be made as those were on which the calibration was fitted."""
    if (yardstick := work.models.get(YARDSTICK)) is None:
        return work
    unlent = {name: CannotFit("the reference has no such model") for name in LENT if name not in yardstick.lent}
    sheet = on_common_ground(work.sheet, yardstick.share_right, bool(yardstick.changes))
    return Work(sheet, work.settings, work.models | unlent)
