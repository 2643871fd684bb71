"""The tampering score: the log likelihood ratio of tampering, of any pattern, to an honest room.

The searches hold each room's effects where the null puts them, which credits part of any tampering to teaching.
The best hypothesis of each pattern then gets its own room effects, so that both sides are at their best.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from scoreaudit.stats.answers import NOT_PRESENTED, Answers
from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.tampering.good_teaching import taught_students
from scoreaudit.stats.tampering.honest_rooms import HonestRooms
from scoreaudit.stats.tampering.room_effects import RoomEffects, best_item_effects
from scoreaudit.stats.tampering.scattered import search_scattered
from scoreaudit.stats.tampering.search import (
    LARGEST_RATIO,
    RESCALE_EVERY,
    SHARE_WEIGHTS,
    Found,
    Rooms,
    search_blocks,
    search_runs,
    search_spreads,
    touched_shares,
)
from scoreaudit.stats.tampering.wrong_key import search_wrong_keys

GOOD_TEACHER_PRIOR = 0.1
LEADS = (0.7, 1.4, 2.1)  # of an abler group, in standard deviations of ability
ABLER_PRIOR_BY_SIZE = (30, 60), (0.1, 0.6)  # a larger room is several classes, which may be tracked
PATTERN_PRIORS = {"block": 0.25, "run": 0.25, "scattered": 0.15, "wrong_key": 0.15, "spread": 0.1}


class Tampering(NamedTuple):
    score: Floats  # (rooms,)
    pattern: np.ndarray  # (rooms,): the likeliest
    touched: Floats  # (students,): the chance that the sheet was touched, given that pattern
    points: Floats  # (students,): the right answers that it added, if so
    cells: Bools  # (students, places): where


class _Weighed(NamedTuple):
    log_ratio: Floats  # (rooms,)
    touched: Floats
    points: Floats
    cells: Bools


def score_tampering(answers: Answers, room_bounds: Ints, honest: HonestRooms, effects: RoomEffects) -> Tampering:
    """Rooms' students are consecutive rows."""
    absent = answers.options == NOT_PRESENTED
    surprise = ((answers.options >= 0) | absent) / honest.chances
    rooms = Rooms(surprise, answers.right | absent, room_bounds, touched_shares(np.diff(room_bounds)))
    found = [
        ("block", search_blocks(rooms)),
        ("run", search_runs(rooms)),
        ("scattered", search_scattered(rooms, answers.items, honest.item_excess)),
        *(("spread", each) for each in search_spreads(rooms)),
    ]
    if answers.n_options > 2:  # otherwise all wrong answers are alike, and shared ones say nothing of a key
        found.append(("wrong_key", search_wrong_keys(rooms, answers)))
    patterns = np.array([pattern for pattern, _ in found])
    weighed = [_weigh(each, rooms, answers, honest, effects) for _, each in found]
    log_ratios, touched, points, cells = (np.array(values) for values in zip(*weighed, strict=True))
    log_ratios += np.log([[PATTERN_PRIORS[pattern]] for pattern in patterns])
    log_ratios -= _uneven_rooms(rooms, answers, honest, effects)
    best = log_ratios.argmax(axis=0)
    own = np.repeat(best, np.diff(room_bounds)), np.arange(len(answers))
    return Tampering(logsumexp(log_ratios, axis=0), patterns[best], touched[own], points[own], cells[own] & ~absent)


def _weigh(found: Found, rooms: Rooms, answers: Answers, honest: HonestRooms, effects: RoomEffects) -> _Weighed:
    """A student's log ratio is taken as linear in ability, through the two nodes.

    That gives its mean over the student's normal posterior, and its change as the room's shift moves the student.
    """
    low, high = np.maximum(found.ratios, 1e-30)
    slope = np.log(high / low) / 2
    log_ratios = np.log(low) + slope + np.minimum(slope**2 / 2, 3)
    log_ratio, touched = _room_ratios(
        log_ratios, slope * honest.shifts.pull / np.maximum(honest.sd, 1e-3), rooms, honest
    )
    points, explained = _points_gained(
        rooms.surprise, found.cells & answers.right, found.fixes, touched, honest.sensitivity,
        honest.per_ability, np.clip(slope, -4, 4) * honest.sd, answers.items, rooms.bounds, answers.n_items,
    )  # fmt: skip
    # What the item effects gain by no longer having to explain those points: one Newton step from the null's.
    regained = (explained * best_item_effects(explained, honest.item_information, effects, rooms.bounds)).sum(
        axis=1
    ) / 2
    return _Weighed(found.breadth + log_ratio + regained, touched, points, found.cells)


def _uneven_rooms(rooms: Rooms, answers: Answers, honest: HonestRooms, effects: RoomEffects) -> Floats:
    """The log ratio of the whole null to the even room that the searches use.

    An honest room may have an outstanding teacher, or a group that is abler than the rest, such as a top set.
    """
    taught = [
        _weigh(each, rooms, answers, honest, effects).log_ratio for each in taught_students(rooms, answers, honest)
    ]
    score, information = honest.shifts.score, honest.shifts.information
    abler = [
        _room_ratios(lead * (score - lead * information / 2), -lead * information, rooms, honest)[0] for lead in LEADS
    ]
    abler_prior = np.interp(np.diff(rooms.bounds), *ABLER_PRIOR_BY_SIZE)
    priors = [1 - GOOD_TEACHER_PRIOR - abler_prior, np.full_like(abler_prior, GOOD_TEACHER_PRIOR), abler_prior]
    means = [logsumexp(log_ratios, axis=0, b=1 / len(log_ratios)) for log_ratios in (taught, abler)]
    return logsumexp([np.zeros_like(abler_prior), *means], axis=0, b=priors)


def _room_ratios(log_ratios: Floats, per_shift: Floats, rooms: Rooms, honest: HonestRooms) -> tuple[Floats, Floats]:
    """log_ratios: each student's, at the null's shift; per_shift: their slopes."""
    first, second = np.repeat(honest.shifts.steps[:, :2], np.diff(rooms.bounds), axis=0).T
    at_first_step = np.exp(np.clip(log_ratios + per_shift * first, -100, 100))
    per_step = np.exp(np.clip(per_shift * (second - first), -30, 30))
    return _over_shares_and_shifts(at_first_step, per_step, rooms.bounds, rooms.shares, honest.shifts.weights)


@compiled
def _over_shares_and_shifts(
    at_first_step: Floats, per_step: Floats, bounds: Ints, shares: Floats, shift_weights: Floats
) -> tuple[Floats, Floats]:
    """Each room's log ratio, and each student's chance of being touched at the likeliest share and shift."""
    (n_rooms, n_shares), n_steps = shares.shape, shift_weights.shape[1]
    log_ratios, touched, ratios = np.zeros(n_rooms), np.zeros(len(per_step)), np.zeros((len(per_step), n_steps))
    for room in range(n_rooms):
        products = np.full((n_shares, n_steps), 1.0)
        for student in range(bounds[room], bounds[room + 1]):
            ratio, rescale = at_first_step[student], 1.0
            for step in range(n_steps):
                ratios[student, step], ratio = min(ratio, LARGEST_RATIO), ratio * per_step[student]
            if (student - bounds[room]) % RESCALE_EVERY == RESCALE_EVERY - 1:
                rescale = 1 / products.max()
                log_ratios[room] -= np.log(rescale)
            for index in range(n_shares):
                for step in range(n_steps):
                    products[index, step] *= rescale * (1 + shares[room, index] * (ratios[student, step] - 1))
        total, largest, best_share, best_step = 0.0, 0.0, 0.0, 0
        for index in range(n_shares):
            for step in range(n_steps):
                term = SHARE_WEIGHTS[index] * shift_weights[room, step] * products[index, step]
                total += term
                if term > largest:
                    largest, best_share, best_step = term, shares[room, index], step
        log_ratios[room] += np.log(total)
        for student in range(bounds[room], bounds[room + 1]):
            ratio = ratios[student, best_step]
            touched[student] = best_share * ratio / (1 - best_share + best_share * ratio)
    return log_ratios, touched


@compiled
def _points_gained(
    surprise: Floats,
    cells: Bools,
    fixes: Ints,
    touched: Floats,
    sensitivity: Floats,
    per_ability: Floats,
    ability_change: Floats,
    items: Ints,
    bounds: Ints,
    n_items: int,
) -> tuple[Floats, Floats]:
    """Each student's points if touched, and the part of each room's item scores that they explain (rooms, items).

    A touched student is less able than the null thinks, by `ability_change`, which takes some of that part back.
    """
    points, explained = np.zeros(len(cells)), np.zeros((len(bounds) - 1, n_items), np.float32)
    was_wrong, one = np.zeros(cells.shape[1], np.float32), np.float32(1)
    for room in range(len(bounds) - 1):
        for student in range(bounds[room], bounds[room + 1]):
            if touched[student] < 0.01:
                continue
            expected, count = np.float32(1e-9), 0
            for place in range(cells.shape[1]):
                chance = (one + one) / max(surprise[0, student, place] + surprise[1, student, place], one + one)
                was_wrong[place] = (one - chance) * cells[student, place]
                expected, count = expected + was_wrong[place], count + cells[student, place]
            points[student] = min(fixes[student], count) if fixes[student] else expected
            for place in range(cells.shape[1]):
                gained = min(was_wrong[place] * points[student] / expected, 1) * sensitivity[student, place]
                net = gained + ability_change[student] * per_ability[student, place]
                explained[room, items[student, place]] += net * touched[student]
    return points, explained
