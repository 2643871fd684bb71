"""Students' answers of every type in the order of delivery, with sessions and times. This runs in Spark's workers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from scoreaudit.detectors.base import Work
from scoreaudit.detectors.credit import CREDIT, considered_met, credit_prior
from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.copying.rarity import given_answers
from scoreaudit.stats.irt.posterior import GRID
from scoreaudit.stats.met import NONE


@dataclass(frozen=True)
class Delivery:
    """Each is (students, places), coded as in `Met`. This holds responses, so no page is given it."""

    items: Ints
    positions: Ints
    turns: Ints  # the place in the order of delivery, from 1
    sessions: np.ndarray  # ids; empty where none is given
    answers: Ints  # as copying compares them, on a form only for constructed items; NONE for any that it cannot
    points: Ints
    most: Ints  # that the item can earn
    constructed: Bools
    expected: Floats  # points, from the student's other sessions and other scores; NaN without either
    left_out: Bools  # rapid guesses, filled-in endings and repeating patterns
    changed: Bools
    improved: Bools  # changed, for more points
    seconds: Floats
    times: Floats

    def take(self, students: Ints | Bools | int) -> Self:
        return type(self)(**{name: cells[students] for name, cells in vars(self).items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """parts: of one school."""
        return cls(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])})

    @property
    def counted(self) -> Bools:
        return (self.items >= 0) & (self.points >= 0) & ~self.left_out


def delivery_of(work: Work) -> Delivery | None:
    """None for strings of multiple choice with no sessions, of which a room's grid shows all."""
    sheet, forms = work.sheet, work.sheet.forms
    if len(forms.bank) == len(forms.items) and sheet.students[["met", "sessions"]].isna().all(axis=None):
        return None
    met, has_model = sheet.met, work.has(CREDIT)
    return Delivery(
        items=met.items,
        positions=met.positions,
        turns=met.positions if forms.is_bank else np.indices(met.items.shape)[1] + 1,
        sessions=np.append(sheet.sessions.session_id.to_numpy(object), "")[met.sessions],
        answers=_comparable_answers(work) if has_model else np.full(met.items.shape, NONE),
        points=met.points,
        most=np.append(forms.bank.max_points.to_numpy(int), 0)[met.items],
        constructed=np.append(forms.bank.status == "constructed", False)[met.items],
        expected=_expected_points(work) if has_model else np.full(met.items.shape, np.nan),
        left_out=met.answered & ~(considered_met(work) if has_model else met).answered,
        changed=met.changed,
        improved=met.changed & (met.points > met.first_points),
        seconds=met.seconds,
        times=met.times,
    )


def _comparable_answers(work: Work) -> Ints:
    met, forms = considered_met(work), work.sheet.forms
    is_choice = (forms.bank.status == "scored").to_numpy(bool)
    given = given_answers(met, work[CREDIT].curves, is_choice.astype(int), ~is_choice | forms.is_bank)
    answers = np.full(met.items.shape, NONE, np.int64)
    answers[given.student, given.place] = given.answer
    return answers


def _expected_points(work: Work) -> Floats:
    met, model, (mean, sd) = considered_met(work), work[CREDIT], credit_prior(work)
    items, item = np.unique(np.maximum(met.items, 0), return_inverse=True)
    chances = model.curves.chances(GRID, items)
    curves, item = np.arange(chances.shape[1]) @ chances, item.reshape(met.items.shape)
    prior = -(((GRID - np.c_[mean]) / np.c_[sd]) ** 2) / 2
    has_scores = work.sheet.students[list(model.score_names)].notna().to_numpy().any(axis=1)
    answered = met.answered & (met.items >= 0)
    expected, remaining = np.full(answered.shape, np.nan), answered.copy()
    while remaining.any():  # each student's first session, then the second, and so on
        own = remaining & (met.sessions == np.take_along_axis(met.sessions, np.c_[remaining.argmax(axis=1)], axis=1))
        joint = prior + model.curves.log_likelihoods(met.hide(own))
        weights = np.exp(joint - joint.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        known = own & np.c_[has_scores | (answered & ~own).any(axis=1)]
        expected[known] = np.einsum("cn,cn->c", weights[known.nonzero()[0]], curves[item[known]])
        remaining &= ~own
    return expected
