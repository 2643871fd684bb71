"""How rare a response is, among the students who earned the same points on the same item."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.irt.credit import CreditModel
from scoreaudit.stats.met import FIRST_TYPED, NONE, Met

RARE_BELOW = 0.05
_UNNAMED = 2**31 - 1  # the response of a right answer, however it was written, and of a choice known only as wrong
_EVEN_WEIGHT = 6  # students' worth of belief that an item's wrong options are equally popular
_CLASS_WEIGHT = 30  # pairs' worth of belief that a class is as alike as others are


@dataclass(frozen=True)
class Rarity:
    """An *answer* is one number for an item, its points and the response."""

    wrong_options: Ints  # (items,): 0 for a constructed item
    is_compared: Bools  # (items,)
    answers: Ints  # sorted; those that several students gave
    counts: Ints  # of each
    totals: Ints  # (rows of a table,): students who gave any
    alike: Floats  # (2,): how often a classmate repeats a common and a rare response, beyond chance


class Given(NamedTuple):
    """The answers that can be compared, student by student in the order of delivery. Each field is (cells,)."""

    student: Ints
    place: Ints
    item: Ints
    row: Ints  # of a table
    answer: Ints
    is_wrong: Bools

    @property
    def is_named(self) -> Bools:
        return self.answer & _UNNAMED != _UNNAMED


def given_answers(met: Met, curves: CreditModel, wrong_options: Ints, is_compared: Bools) -> Given:
    """A score without a response is no answer to a constructed item. Nor is a habit, such as "idk" on several."""
    rows = curves.rows(met.items, met.points)
    is_wrong = met.points < curves.max_points[met.items]
    typed = np.where(is_wrong & (met.responses >= FIRST_TYPED) & (rows >= 0), met.responses, NONE)
    order = typed.argsort(axis=1)
    ordered, is_habit = np.take_along_axis(typed, order, axis=1), np.zeros(typed.shape, bool)
    repeats = np.pad((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0), ((0, 0), (1, 1)))
    np.put_along_axis(is_habit, order, repeats[:, 1:] | repeats[:, :-1], axis=1)
    is_known = (met.responses >= 0) | (wrong_options > 0)[met.items]
    cells = np.nonzero((rows >= 0) & is_compared[met.items] & is_known & ~is_habit)
    responses = np.where(is_wrong & (met.responses >= 0), met.responses, _UNNAMED)[cells]
    student, place = (each.astype(np.int32) for each in cells)
    return Given(
        student, place, met.items[cells], rows[cells], rows[cells].astype(np.int64) << 31 | responses, is_wrong[cells]
    )


def fit_rarity(parts: list[tuple[Met, Ints]], curves: CreditModel, wrong_options: Ints, wanted: Bools) -> Rarity:
    """parts: some whole rooms at a time, with each student's room. wanted: the items that may be compared."""

    def named(met: Met) -> Given:
        given = given_answers(met, curves, wrong_options, wanted)
        return Given._make(field[given.is_named] for field in given)

    answers, counts = np.unique(np.concatenate([named(met).answer for met, _ in parts]), return_counts=True)
    totals, kinds = (np.bincount(answers >> 31, each, curves.first_rows[-1]).astype(int) for each in (counts, None))
    # Where the response only repeats the score, it is a rubric's.
    is_compared = wanted & ((wrong_options > 0) | (curves.by_item(kinds > 1) > 0))
    rarity = Rarity(wrong_options, is_compared, answers[counts > 1], counts[counts > 1], totals, np.zeros(2))
    excess, room_for_it = np.zeros((2, 2))
    for met, room in parts:
        given = named(met)
        shares = _state_shares(given, rarity)
        for total, each in zip((excess, room_for_it), _beyond_chance(given, shares, room), strict=True):
            total += np.bincount(shares < RARE_BELOW, each * is_compared[given.item], 2)
    rarity.alike[:] = np.maximum(excess + 1, 0) / (room_for_it + _CLASS_WEIGHT)
    return rarity


def response_shares(given: Given, rarity: Rarity, room: Ints) -> Floats:
    """The chance that an honest classmate with the same points gives each answer; 1 where points are all there is.

    A class whose other pairs are more alike than usual is expected to be so in this student's pairs too.
    """
    shares = _state_shares(given, rarity)
    excess, room_for_it = (
        np.bincount(room[given.student], each)[room[given.student]]
        - 2 * np.bincount(given.student, each)[given.student]
        for each in _beyond_chance(given, shares, room)
    )
    usual = rarity.alike[(shares < RARE_BELOW) * 1]
    alike = np.clip((excess + _CLASS_WEIGHT * usual) / (np.maximum(room_for_it, 0) + _CLASS_WEIGHT), usual, 1)
    return alike + (1 - alike) * shares


def how_many_share(groups: Ints, values: Ints) -> Ints:
    """For each, how many of its group have its value, itself included."""
    _, number = np.unique(values, return_inverse=True)
    _, number, counts = np.unique(groups.astype(np.int64) * len(values) + number, False, True, True)
    return counts[number]


def _state_shares(given: Given, rarity: Rarity) -> Floats:
    """Among the other students."""
    at = np.searchsorted(rarity.answers, given.answer)
    others = (np.append(rarity.counts, 1)[at] - 1) * (np.append(rarity.answers, NONE)[at] == given.answer)
    options = rarity.wrong_options[given.item]
    even, weight = (
        np.where(options > 0, _EVEN_WEIGHT / np.maximum(options, 1), 0),
        np.where(options > 0, _EVEN_WEIGHT, 1),
    )
    shares = np.maximum(others + even, 1) / (np.maximum(rarity.totals[given.row] - 1, 0) + weight)
    return np.where(given.is_named, np.minimum(shares, 1), 1.0)


def _beyond_chance(given: Given, shares: Floats, room: Ints) -> tuple[Floats, Floats]:
    """For each answer: the classmates who repeat it beyond what chance gives, and the most that there could be."""
    same, others = (how_many_share(room[given.student], values) - 1 for values in (given.answer, given.row))
    return (same - others * shares) * given.is_named, others * (1 - shares)
