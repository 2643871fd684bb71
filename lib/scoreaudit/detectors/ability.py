"""The models of honest answers that several detectors share, and each student's ability under them.

They are fitted twice. The first fit can learn nothing from rooms that cheat alike, and serves to find the suspect
rooms. The second leaves those out, so that cheats do not teach the null, and no suspect vouches for itself.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from scoreaudit.detectors.base import CannotFit, Model, Work, once_per_sheet
from scoreaudit.detectors.gains import share_at_cut
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.answers import NOT_PRESENTED, Answers
from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.irt import BinaryModel, Kind, fit_binary
from scoreaudit.stats.irt.miskeys import SuspectKeys, suspect_keys
from scoreaudit.stats.irt.options import DistractorModel, fit_distractors
from scoreaudit.stats.irt.other_scores import OtherScores, fit_other_scores
from scoreaudit.stats.irt.posterior import posterior, scored
from scoreaudit.stats.students.patterned_marks import patterned_cells
from scoreaudit.stats.tampering.chosen import ranks_in_rooms
from scoreaudit.stats.tampering.honest_rooms import HonestRooms
from scoreaudit.stats.tampering.room_effects import RoomEffects, fit_room_effects
from scoreaudit.stats.tampering.room_shifts import Abilities
from scoreaudit.stats.tampering.score import score_tampering
from scoreaudit.stats.tampering.shared import find_shared_patterns
from scoreaudit.stats.tampering.sittings import HonestModels, SharedPatterns, Sittings

FEWEST_STUDENTS, FEWEST_ITEMS = 30, 5
FEWEST_PER_ITEM: dict[Kind, int] = {"3pl": 500, "2pl": 200, "rasch": 0}
# Beyond these, more students move no item's curve by enough to matter to a room.
ENOUGH_PER_ITEM, MOST_STUDENTS = 15_000, 100_000
STUDENTS_PER_PREDICTOR = 30
ROUGHLY = 5.0  # the gain in log likelihood that is not worth another step of the first fit
SUSPECT_ABOVE, WORTH_A_LOOK = 2.0, 1.0  # tampering scores


@dataclass(frozen=True)
class AbilityModel:
    kind: str
    score_names: tuple[str, ...]
    other_scores: OtherScores
    binary: BinaryModel
    distractors: DistractorModel
    suspects: SuspectKeys
    other_languages: tuple[str, ...]  # than the commonest
    wrong_at_cut: int


@once_per_sheet
def considered_answers(work: Work) -> Answers:
    """The answers without filled-in endings and repeating patterns, which say nothing of ability or of cheating."""
    sheet = work.sheet
    if not sheet.forms.knows_options:
        return sheet.answers
    return sheet.answers.hide(sheet.filled_endings | patterned_cells(sheet.letters, sheet.answers.right))


@once_per_sheet
def fitting_sample(work: Work) -> Work:
    """Whole rooms, drawn and ordered by their answers alone, with the same models."""
    sheet = work.sheet
    if not sheet.answered.any():
        raise CannotFit(sheet.why_no_answers)
    if sheet.answered.sum() < FEWEST_STUDENTS or sheet.answers.n_items < FEWEST_ITEMS:
        raise CannotFit(f"item response models need {FEWEST_STUDENTS} students with answers and {FEWEST_ITEMS} items")
    rows = drawn_rooms(sheet, sheet.answered, ENOUGH_PER_ITEM * _items_per_place(sheet.answers))
    return Work(sheet.take(rows), work.settings, work.models)


def drawn_rooms(sheet: Sheet, eligible: Bools, enough: float) -> Ints:
    """The rows of about enough of these students."""
    rows = sheet.drawn_order[eligible[sheet.drawn_order]]
    is_drawn, form = np.isin(sheet.room[rows], sheet.room[rows[: int(min(enough, MOST_STUDENTS))]]), sheet.form[rows]
    # A rare form would be lost to sampling, so all who hold one are kept.
    is_rare = np.bincount(form[is_drawn], minlength=form.max() + 1) < FEWEST_PER_ITEM["3pl"]
    return rows[is_drawn | is_rare[form]]


def predicting_scores(other_scores: pd.DataFrame) -> tuple[str, ...]:
    """The names of the commonest, as many as these students can bear."""
    counts = other_scores.count()
    return tuple(counts[counts >= FEWEST_STUDENTS].nlargest(len(other_scores) // (2 * STUDENTS_PER_PREDICTOR)).index)


def _items_per_place(answers: Answers) -> float:
    return answers.n_items / answers.options.shape[1]


def _other_scores(sheet: Sheet, names: tuple[str, ...]) -> Floats:
    return sheet.students[list(names)].to_numpy(float)


def _fit_ability(sample: Work, tolerance: float = 0.1) -> AbilityModel:
    sheet, answers = sample.sheet, considered_answers(sample)
    names = predicting_scores(sheet.students[sheet.other_scores])
    other_scores = fit_other_scores(_other_scores(sheet, names), sheet.room)
    predictors, groups = other_scores.predictors(_other_scores(sheet, names), sheet.room)
    kind = next(kind for kind, fewest in FEWEST_PER_ITEM.items() if len(sheet) / _items_per_place(answers) >= fewest)
    binary = fit_binary(answers, kind, predictors, groups, tolerance=tolerance)
    distractors = fit_distractors(answers, binary, *binary.prior(predictors, groups))
    languages = tuple(filter(None, sheet.language.value_counts().index[1:]))
    return AbilityModel(
        kind, names, other_scores, binary, distractors, suspect_keys(answers), languages, _wrong_at_cut(sample)
    )


def _wrong_at_cut(sample: Work) -> int:
    """The most wrong answers that reach the cut score; -1 where none is known."""
    answers, share = sample.sheet.answers, share_at_cut(sample)
    n_wrong = ((answers.options != NOT_PRESENTED) & ~answers.right).sum(axis=1)
    return int(np.quantile(n_wrong, share, method="lower")) if np.isfinite(share) else -1


def _fit_room_effects(sample: Work, items_alike: bool = False) -> RoomEffects:
    model, bounds = sample[ABILITY], sample.sheet.room_bounds
    return fit_room_effects(
        considered_answers(sample), bounds, abilities(sample), model.binary, model.distractors, items_alike
    )


class Screening(NamedTuple):
    trusted: Work  # the sample less its suspect rooms, with the test's models
    shared: SharedPatterns


@once_per_sheet
def screening(work: Work) -> Screening:
    first = Work(fitting_sample(work).sheet, work.settings)
    first.models[ABILITY.name] = _fit_ability(first, ROUGHLY)
    first.models[ROOM_EFFECTS.name] = _fit_room_effects(first, items_alike=True)
    rooms, models = sittings(first), honest_models(first, SharedPatterns())
    scores = score_tampering(rooms, models, WORTH_A_LOOK)
    shared = find_shared_patterns(rooms, models, scores)
    if shared.leaked.any():
        scores = score_tampering(rooms, models._replace(shared=shared), WORTH_A_LOOK)
    is_trusted = (scores.score <= SUSPECT_ABOVE)[first.sheet.room]
    if is_trusted.sum() < max(
        len(is_trusted) / 2, FEWEST_STUDENTS
    ):  # then nothing says which rooms are the honest ones
        is_trusted[:] = True
    return Screening(Work(first.sheet.take(is_trusted), work.settings, work.models), shared)


ABILITY = Model("ability", AbilityModel, lambda work: _fit_ability(screening(work).trusted))


def _fit_trusted_room_effects(work: Work) -> RoomEffects:
    work[ABILITY]  # on the test, before the sample asks for it
    return _fit_room_effects(screening(work).trusted)


ROOM_EFFECTS = Model("room_effects", RoomEffects, _fit_trusted_room_effects)
SHARED = Model("shared_patterns", SharedPatterns, lambda work: screening(work).shared)


def abilities_for(work: Work, answers: Answers) -> Abilities:
    """Of the sheet's students, had they given these answers. A sheet of sessions brings its own prior."""
    sheet, model = work.sheet, work[ABILITY]
    if "prior_mean" in sheet.students:
        prior = sheet.students.prior_mean.to_numpy(), sheet.students.prior_sd.to_numpy()
    else:
        prior = model.binary.prior(*model.other_scores.predictors(_other_scores(sheet, model.score_names), sheet.room))
    after = posterior(scored(answers), model.binary.log_chances(), *prior, dtype=np.float32)
    return Abilities(*prior, after.mean, after.sd)


@once_per_sheet
def abilities(work: Work) -> Abilities:
    return abilities_for(work, considered_answers(work))


def achievement(work: Work, students: Abilities) -> Floats:
    """Each room's mean ability as other scores predict it or, with none, as this test shows it."""
    expected = students.prior_mean if work[ABILITY].score_names else students.mean
    return work.sheet.room_means(np.where(work.sheet.answered, expected, np.nan))


@once_per_sheet
def sittings(work: Work) -> Sittings:
    sheet = work.sheet
    rank = ranks_in_rooms(sheet.own_subject("prior"), sheet.room)
    supported = sheet.accommodated | sheet.language.isin(work[ABILITY].other_languages).to_numpy()
    return Sittings(considered_answers(work), sheet.room_bounds, abilities(work), rank, supported, _lasting(work))


def _lasting(work: Work) -> Floats | None:
    sheet, model = work.sheet, work[ABILITY]
    if (later := f"next:{sheet.test.subject}") not in (names := model.score_names):
        return None
    earlier = np.array([name.startswith("prior:") for name in names])
    return model.other_scores.lasting(_other_scores(sheet, names), sheet.room, names.index(later), earlier)


def honest_models(work: Work, shared: SharedPatterns) -> HonestModels:
    topic, names = pd.factorize(work.sheet.forms.items.topic)
    model, topics = work[ABILITY], np.arange(len(names))[:, None] == topic
    return HonestModels(model.binary, model.distractors, work[ROOM_EFFECTS], topics, shared, model.wrong_at_cut)


@once_per_sheet
def honest_rooms(work: Work) -> HonestRooms:
    return sittings(work).null(honest_models(work, SharedPatterns()))
