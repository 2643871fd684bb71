"""The item response models that several detectors share, and each student's ability under them."""

import math
from dataclasses import dataclass

import numpy as np

from scoreaudit.detectors.base import CannotFit, Model, Work, once_per_sheet
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Floats
from scoreaudit.stats.irt import BinaryModel, Kind, fit_binary
from scoreaudit.stats.irt.miskeys import SuspectKeys, suspect_keys
from scoreaudit.stats.irt.options import DistractorModel, fit_distractors
from scoreaudit.stats.irt.other_scores import OtherScores, fit_other_scores
from scoreaudit.stats.irt.posterior import posterior, scored
from scoreaudit.stats.students.patterned_marks import patterned_cells
from scoreaudit.stats.tampering.honest_rooms import HonestRooms, fit_honest_rooms
from scoreaudit.stats.tampering.room_effects import RoomEffects, fit_room_effects
from scoreaudit.stats.tampering.room_shifts import Abilities

FEWEST_STUDENTS, FEWEST_ITEMS = 30, 5
FEWEST_PER_ITEM: dict[Kind, int] = {"3pl": 500, "2pl": 200, "rasch": 0}
# Beyond these, more students move no item's curve by enough to matter to a room.
ENOUGH_PER_ITEM, MOST_STUDENTS = 20_000, 100_000
STUDENTS_PER_PREDICTOR = 30


@dataclass(frozen=True)
class AbilityModel:
    kind: str
    score_names: tuple[str, ...]
    other_scores: OtherScores
    binary: BinaryModel
    distractors: DistractorModel
    suspects: SuspectKeys


@once_per_sheet
def considered_answers(work: Work) -> Answers:
    """The answers without filled-in endings and repeating patterns, which say nothing of ability or of cheating."""
    sheet = work.sheet
    if not sheet.forms.knows_options:
        return sheet.answers
    return sheet.answers.hide(sheet.filled_endings | patterned_cells(sheet.letters, sheet.answers.right))


@once_per_sheet
def fitting_sample(work: Work) -> Work:
    """Whole rooms, evenly spaced through the test, with the same models."""
    sheet = work.sheet
    if not sheet.answered.any():
        raise CannotFit(sheet.why_no_answers)
    if sheet.answered.sum() < FEWEST_STUDENTS or sheet.answers.n_items < FEWEST_ITEMS:
        raise CannotFit(f"item response models need {FEWEST_STUDENTS} students with answers and {FEWEST_ITEMS} items")
    enough = min(ENOUGH_PER_ITEM * _items_per_place(sheet.answers), MOST_STUDENTS)
    is_drawn = sheet.room % math.ceil(sheet.answered.sum() / enough) == 0
    # A rare form would be lost to sampling, so all who hold one are kept.
    is_rare = (
        np.bincount(sheet.form[sheet.answered & is_drawn], minlength=sheet.form.max() + 1) < FEWEST_PER_ITEM["3pl"]
    )
    return Work(sheet.take(sheet.answered & (is_drawn | is_rare[sheet.form])), work.settings, work.models)


def _items_per_place(answers: Answers) -> float:
    return answers.n_items / answers.options.shape[1]


def _other_scores(sheet: Sheet, names: tuple[str, ...]) -> Floats:
    return sheet.students[list(names)].to_numpy(float)


def _fit(work: Work) -> AbilityModel:
    sample = fitting_sample(work)
    sheet, answers = sample.sheet, considered_answers(sample)
    counts = sheet.students[sheet.other_scores].count()
    names = tuple(counts[counts >= FEWEST_STUDENTS].nlargest(len(sheet) // (2 * STUDENTS_PER_PREDICTOR)).index)
    other_scores = fit_other_scores(_other_scores(sheet, names), sheet.room)
    predictors, groups = other_scores.predictors(_other_scores(sheet, names), sheet.room)
    kind = next(kind for kind, fewest in FEWEST_PER_ITEM.items() if len(sheet) / _items_per_place(answers) >= fewest)
    binary = fit_binary(answers, kind, predictors, groups, tolerance=0.1)
    distractors = fit_distractors(answers, binary, *binary.prior(predictors, groups))
    return AbilityModel(kind, names, other_scores, binary, distractors, suspect_keys(answers))


ABILITY = Model("ability", AbilityModel, _fit)


@once_per_sheet
def abilities(work: Work) -> Abilities:
    sheet, model = work.sheet, work[ABILITY]
    prior = model.binary.prior(*model.other_scores.predictors(_other_scores(sheet, model.score_names), sheet.room))
    after = posterior(scored(considered_answers(work)), model.binary.log_chances(), *prior, dtype=np.float32)
    return Abilities(*prior, after.mean, after.sd)


def _fit_room_effects(work: Work) -> RoomEffects:
    model, sample = work[ABILITY], fitting_sample(work)
    answers = considered_answers(sample)
    return fit_room_effects(answers, sample.sheet.room_bounds, abilities(sample), model.binary, model.distractors)


ROOM_EFFECTS = Model("room_effects", RoomEffects, _fit_room_effects)


@once_per_sheet
def honest_rooms(work: Work) -> HonestRooms:
    model, bounds = work[ABILITY], work.sheet.room_bounds
    return fit_honest_rooms(
        considered_answers(work), bounds, abilities(work), model.binary, model.distractors, work[ROOM_EFFECTS]
    )
