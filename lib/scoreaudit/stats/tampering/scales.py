"""Weigh a hypothesis against the null, with each student's ability and the room's shift integrated out.

The null holds each room's item effects at their best, which credits part of any tampering to teaching. So a hypothesis
is given what those effects gain by no longer having to explain its answers: one Newton step from the null's.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from scoreaudit.stats.answers import NOT_PRESENTED
from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.tampering.altered_answers import altered_answers
from scoreaudit.stats.tampering.honest_rooms import HonestRooms
from scoreaudit.stats.tampering.hypotheses import LARGEST_RATIO, NODES, RESCALE_EVERY, SHARE_WEIGHTS, Found, Rooms
from scoreaudit.stats.tampering.room_shifts import SHIFT_STEPS
from scoreaudit.stats.tampering.surprises import surprises_at

NODE_SDS = np.linspace(-6, 4.5, NODES)  # from the mean; tampering puts true ability far below where the null has it
STEPS = len(SHIFT_STEPS)
ODD_SHEET = 300.0  # one or two odd sheets, such as a copying pair, must not make a case: none counts for more than this


class Shares(NamedTuple):
    """The shares of a room that a hypothesis may reach."""

    values: Floats  # (rooms, shares) or (shares,)
    weights: tuple[float, ...]


class Weighed(NamedTuple):
    log_ratio: Floats  # (rooms,)
    of_odd_sheets: Floats  # (rooms,): the part of it that single sheets give beyond ODD_SHEET
    touched: Floats  # (students,): the chance that the sheet was touched
    step: Ints  # (rooms,): the likeliest shift


class Scales:
    def __init__(self, honest: HonestRooms) -> None:
        answers, shifts = honest.answers, honest.shifts
        self.honest = honest
        self.abilities = (honest.mean[:, None] + honest.sd[:, None] * NODE_SDS).astype(np.float32)
        surprise, log_likelihood = surprises_at(honest, self.abilities)
        counted = (answers.options >= 0) | (answers.options == NOT_PRESENTED)
        self.rooms = Rooms(answers, honest.bounds, surprise, counted / honest.chances)
        # All in prior sds: each node from the mean, and that mean from where each step puts the prior's.
        self._nodes = NODE_SDS * (honest.sd / shifts.prior_sd)[:, None]
        self._gaps = ((honest.mean - shifts.prior_mean)[:, None] - shifts.steps[self.rooms.room]) / shifts.prior_sd[
            :, None
        ]
        logs = log_likelihood - self._nodes * (self._nodes / 2 + self._gaps[:, :1])
        peaks = logs.max(axis=1, keepdims=True)
        self._node_weights, totals = _posteriors(
            np.exp(logs - peaks), np.exp(self._nodes * -np.diff(self._gaps[:, :2]))
        )
        log_weights = shifts.log_priors + np.add.reduceat(np.log(totals) - self._gaps**2 / 2, honest.bounds[:-1])
        self._log_step_weights = log_softmax(log_weights, axis=1)
        self._usual_step = log_weights.argmax(axis=1)
        self.usual_weights = self._node_weights[np.arange(len(answers)), :, self._usual_step[self.rooms.room]]

    def roughly(self, found: Found, shares: Shares | None = None) -> Weighed:
        """With the item effects where the null has them."""
        weighed = self.over_shares(_by_step(self._node_weights, found.ratios), found.untouched, shares)
        return weighed._replace(log_ratio=weighed.log_ratio + found.breadth)

    def weigh(self, found: Found, shares: Shares | None = None) -> Weighed:
        weighed = self.roughly(found, shares)
        regained = self.honest.item_effects.gain(self.alterations(found, weighed)[1])
        return weighed._replace(log_ratio=weighed.log_ratio + regained)

    def alterations(self, found: Found, weighed: Weighed, rooms: Rooms | None = None) -> tuple[Floats, Floats]:
        """Each cell's chance of not being the student's own, if touched; and the item scores that this explains.

        rooms: those in which it was found, if their surprises are not the null's.
        Returns (students, places) and (rooms, items).
        """
        answers = self.rooms.answers
        return altered_answers(
            (rooms or self.rooms).surprise, found.rate, found.match, found.fixes, found.ratios, weighed.touched,
            self._node_weights, weighed.step, self._usual_step, self.abilities, *self._item_scores, answers.items,
            self.rooms.bounds, answers.n_items,
        )  # fmt: skip

    def abler(self, lead: Floats | float) -> Floats:
        """Each student's ratio at each step of the shift, if abler by this much than their other scores say."""
        leads = (lead / self.honest.shifts.prior_sd)[:, None]
        by_step = _by_step(self._node_weights, np.exp(leads * self._nodes))
        return (by_step * np.exp(np.minimum(leads * (self._gaps - leads / 2), 20))).astype(np.float32)

    def at_usual_shift(self, by_step: Floats) -> Floats:
        return by_step[np.arange(len(by_step)), self._usual_step[self.rooms.room]]

    def over_shares(self, by_step: Floats, untouched: Floats | None = None, shares: Shares | None = None) -> Weighed:
        """by_step: the ratios, (students, steps)."""
        if untouched is not None:
            shares = Shares(np.ones(1), (1.0,))
        values, weights = shares or Shares(self.rooms.shares, SHARE_WEIGHTS)
        arrays = _over_shares_and_shifts(
            by_step, np.zeros(len(by_step)) if untouched is None else untouched, self.rooms.bounds,
            values * np.ones((len(self.rooms), 1)), np.log(weights), self._log_step_weights,
        )  # fmt: skip
        return Weighed(*arrays)

    @cached_property
    def worth(self) -> Floats:
        """The points that each answer gained, if it is not the student's own. Returns (students, places)."""
        return np.where(self.rooms.answers.right, np.float32(1), self.honest.wrong_chances - 1)

    @cached_property
    def _item_scores(self) -> tuple[Floats, Floats]:
        """How much of an item's score each cell's answer makes if altered, and a unit of ability."""
        honest = self.honest
        slopes = honest.binary.slope.astype(np.float32)[honest.answers.items]
        return self.worth * honest.sensitivity, honest.sums.information * slopes


@compiled
def _posteriors(at_first_step: Floats, per_step: Floats) -> tuple[Floats, Floats]:
    """Each node's chance at each step (students, NODES, steps), and what they were divided by (students, steps)."""
    weights, totals = np.empty((len(per_step), NODES, STEPS), np.float32), np.zeros((len(per_step), STEPS))
    terms = np.zeros((NODES, STEPS))
    for student in range(len(per_step)):
        for node in range(NODES):
            term = at_first_step[student, node]
            for step in range(STEPS):
                terms[node, step], term = term, term * per_step[student, node]
            for step in range(STEPS):
                totals[student, step] += terms[node, step]
        for node in range(NODES):
            for step in range(STEPS):
                weights[student, node, step] = max(terms[node, step] / totals[student, step], 1e-25)
    return weights, totals


@compiled
def _by_step(node_weights: Floats, ratios: Floats) -> Floats:
    by_step = np.zeros((len(ratios), STEPS), np.float32)
    for student in range(len(ratios)):
        for node in range(NODES):
            ratio = np.float32(max(min(ratios[student, node], 1e30), 1e-12))
            for step in range(STEPS):
                by_step[student, step] += node_weights[student, node, step] * ratio
    return by_step


@compiled
def _over_shares_and_shifts(
    ratios: Floats, untouched: Floats, bounds: Ints, shares: Floats, log_share_weights: Floats, log_step_weights: Floats
) -> tuple[Floats, Floats, Floats, Ints]:
    """Each room's log ratio and odd sheets' part in it, each student's chance of a touch, and the likeliest step."""
    n_rooms, n_shares = shares.shape
    log_ratios, of_odd_sheets, best_steps = np.zeros(n_rooms), np.zeros(n_rooms), np.zeros(n_rooms, np.int64)
    touched, products, weights = np.zeros(len(ratios)), np.zeros((n_shares, STEPS)), np.zeros((n_shares, STEPS))
    for room in range(n_rooms):
        for step in range(STEPS):
            weight = np.exp(log_step_weights[room, step])
            for index in range(n_shares):
                products[index, step] = weight
        for student in range(bounds[room], bounds[room + 1]):
            for index in range(n_shares):
                share = shares[room, index]
                rest = max(1 - share + untouched[student], 1 / LARGEST_RATIO)
                for step in range(STEPS):
                    products[index, step] *= rest + share * min(ratios[student, step], LARGEST_RATIO)
            if (student - bounds[room]) % RESCALE_EVERY == RESCALE_EVERY - 1:
                log_ratios[room] += np.log(products.max())
                products /= products.max()
        for index in range(n_shares):
            weight = np.exp(log_share_weights[index])
            for step in range(STEPS):
                weights[index, step] = weight * products[index, step]
        log_ratios[room] += np.log(weights.sum())
        index, step = divmod(int(weights.argmax()), STEPS)
        share, best_steps[room] = shares[room, index], step
        for student in range(bounds[room], bounds[room + 1]):
            ratio, rest = min(ratios[student, step], LARGEST_RATIO), max(1 - share + untouched[student], 1e-9)
            touched[student] = share * ratio / (rest + share * ratio)
            if ratio > ODD_SHEET:
                of_odd_sheets[room] += np.log((rest + share * ratio) / (rest + share * ODD_SHEET))
    return log_ratios, of_odd_sheets, touched, best_steps
