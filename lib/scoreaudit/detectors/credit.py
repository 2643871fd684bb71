"""The model of honest points on items of every type, for banks, constructed items and sessions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scoreaudit.detectors.ability import (
    ENOUGH_PER_ITEM,
    FEWEST_ITEMS,
    FEWEST_STUDENTS,
    MOST_STUDENTS,
    considered_answers,
    drawn_rooms,
    predicting_scores,
)
from scoreaudit.detectors.base import CannotFit, Model, Work, once_per_sheet
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.answers import NOT_PRESENTED
from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.irt.credit import CreditModel
from scoreaudit.stats.irt.credit_fit import Bank, CreditFit, fit_credit
from scoreaudit.stats.irt.other_scores import OtherScores, fit_other_scores
from scoreaudit.stats.met import FIRST_TYPED, Met
from scoreaudit.stats.students.patterned_marks import filled_in_endings, patterned_cells
from scoreaudit.stats.students.response_times import usual_seconds

ONLY_CHOICES = "the test is a fixed form of multiple choice, with no sessions"
LONGEST_GUESS = 10.0  # seconds (Wise & Ma 2012)


@dataclass(frozen=True)
class Credit:
    fit: CreditFit
    score_names: tuple[str, ...]
    other_scores: OtherScores
    rapid_below: Floats  # (items,): seconds

    @property
    def curves(self) -> CreditModel:
        return self.fit.curves


@once_per_sheet
def credit_sample(work: Work) -> Work:
    """The whole test or, of a very large one, whole rooms drawn by their answers. It has the same models."""
    sheet, forms = work.sheet, work.sheet.forms
    has_rows = sheet.students.met.notna().to_numpy()
    has_answers = has_rows | sheet.students.answers.notna().to_numpy()
    if not has_answers.any():
        raise CannotFit(sheet.why_no_answers)
    if len(forms.bank) == len(forms.items) and not has_rows.any() and sheet.students.sessions.isna().all():
        raise CannotFit(ONLY_CHOICES)
    rows = drawn_rooms(sheet, has_answers, MOST_STUDENTS if forms.is_bank else ENOUGH_PER_ITEM * len(forms.names))
    return Work(sheet.take(rows) if len(rows) < has_answers.sum() else sheet, work.settings, work.models)


def _fit(work: Work) -> Credit:
    sample, forms, timing = credit_sample(work), work.sheet.forms, work.settings.timing
    sheet, met = sample.sheet, sample.sheet.met
    rows = sheet.drawn_order[met.answered.any(axis=1)[sheet.drawn_order]]
    if len(rows) < FEWEST_STUDENTS or len(forms.bank) < FEWEST_ITEMS:
        raise CannotFit(f"item response models need {FEWEST_STUDENTS} students with answers and {FEWEST_ITEMS} items")
    usual = usual_seconds(met.seconds, met.items, len(forms.bank))
    rapid_below = np.minimum(timing.rapid_share * usual, LONGEST_GUESS)
    if timing.rapid_seconds is not None:
        rapid_below[:] = timing.rapid_seconds
    points = _considered(sample, rapid_below).points
    names = predicting_scores(sheet.students[sheet.other_scores].iloc[rows])
    scores, room = sheet.students[list(names)].to_numpy(float)[rows], sheet.room[rows]
    other_scores = fit_other_scores(scores, room)
    fit = fit_credit(met.items[rows], points[rows], bank_of(forms.bank), *other_scores.predictors(scores, room))
    return Credit(fit, names, other_scores, rapid_below)


CREDIT = Model("credit", Credit, _fit)


def bank_of(items: pd.DataFrame) -> Bank:
    """A difficulty with no discrimination is a Rasch item's."""
    a, b, c = (items[name].to_numpy(float, na_value=np.nan) for name in "abc")
    given = [
        np.array([own] if np.ndim(steps) == 0 or not len(steps) else steps, float)
        for own, steps in zip(b, items.steps, strict=True)
    ]
    max_points = np.maximum(items.max_points.to_numpy(int), [len(each) for each in given])
    steps = np.full((len(items), max_points.max()), np.nan)
    for item, each in enumerate(given):
        steps[item, : len(each)] = each
    accepted = np.maximum(items.key.fillna("").str.len().to_numpy(int), 1)
    blind_guess = (items.status == "scored").to_numpy(bool) * accepted / items.options.to_numpy(int)
    return Bank(max_points, blind_guess, np.where(np.isnan(a), 1.0, a), steps, np.nan_to_num(c))


@once_per_sheet
def credit_prior(work: Work) -> tuple[Floats, Floats]:
    """Each student's mean and sd of ability, from other scores alone. The sd includes what a room adds."""
    sheet, model = work.sheet, work[CREDIT]
    scores = sheet.students[list(model.score_names)].to_numpy(float)
    return model.fit.regression.prior(*model.other_scores.predictors(scores, sheet.room))


@once_per_sheet
def considered_met(work: Work) -> Met:
    """Without rapid guesses, filled-in endings and repeating patterns, which say nothing of ability or of cheating."""
    return _considered(work, work[CREDIT].rapid_below)


def _considered(work: Work, rapid_below: Floats) -> Met:
    met = work.sheet.met
    is_rapid = (met.seconds > 0) & (met.seconds < rapid_below.astype(np.float32)[met.items])
    return met.hide(is_rapid | (_unread_in_bank(work.sheet) if work.sheet.forms.is_bank else _unread_on_form(work)))


def _unread_on_form(work: Work) -> Bools:
    sheet = work.sheet
    by_position = np.zeros((len(sheet), sheet.met.items.shape[1] + 1), bool)
    is_hidden = considered_answers(work).options != sheet.answers.options
    np.put_along_axis(by_position, sheet.forms.positions[sheet.form], is_hidden, axis=1)
    return np.take_along_axis(by_position, sheet.met.positions, axis=1)


def _unread_in_bank(sheet: Sheet) -> Bools:
    """The patterns run over the choices in the order of delivery, whatever other items come between."""
    met = sheet.met
    is_choice = np.append(sheet.forms.bank.status == "scored", False)[met.items] & (met.responses < FIRST_TYPED)
    to_the_left = np.arange(is_choice.shape[1]) < is_choice.sum(axis=1, keepdims=True)
    letters: Ints = np.full(is_choice.shape, NOT_PRESENTED, np.int8)
    right, cells = np.zeros((2, *is_choice.shape), bool)
    letters[to_the_left], right[to_the_left] = met.responses[is_choice], met.points[is_choice] > 0
    cells[is_choice] = (filled_in_endings(letters, right, sheet.room_bounds) | patterned_cells(letters, right))[
        to_the_left
    ]
    return cells
