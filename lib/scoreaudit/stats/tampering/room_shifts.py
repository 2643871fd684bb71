"""Good and bad teaching: a room shifts all its students' ability, by a heavy-tailed amount."""

from typing import NamedTuple

import numpy as np

from scoreaudit.stats.arrays import Floats, Ints

TAIL_DEGREES = 5  # of the t distribution of a room's shift
SHIFT_STEPS = np.linspace(-10.5, 9, 16)  # in posterior sds; other hypotheses put the shift far from the null's
FURTHEST_MOVE = 4.0  # of ability; answers that fit no ability can seem to pull without limit
SMALLEST_SHIFT_SD = 0.1


class Abilities(NamedTuple):
    """Each student's ability before and after their answers are seen, ignoring their room."""

    prior_mean: Floats
    prior_sd: Floats
    mean: Floats
    sd: Floats


class RoomShifts(NamedTuple):
    steps: Floats  # (rooms, steps): evenly spaced shifts around the room's best estimate
    log_priors: Floats  # (rooms, steps), up to a constant
    prior_mean: Floats  # (students,): of ability, before the shift
    prior_sd: Floats  # (students,): given the shift
    mean: Floats  # (students,): of ability, given the answers and the best estimate
    sd: Floats  # (students,)


def fit_shift_sd(abilities: Abilities, room_bounds: Ints) -> float:
    score, information = _ability_evidence(abilities)
    between_classmates = [
        np.add.reduceat(values, room_bounds[:-1]) ** 2 - np.add.reduceat(values**2, room_bounds[:-1])
        for values in (score, information)
    ]
    variance = (between_classmates[0] / np.diff(room_bounds)).sum() / (
        (between_classmates[1] / np.diff(room_bounds)).sum() + 1e-9
    )
    return float(np.sqrt(np.clip(variance, SMALLEST_SHIFT_SD**2, None)))


def room_shifts(abilities: Abilities, room_bounds: Ints, shift_sd: float) -> RoomShifts:
    """Each room's shift, and its students' abilities given that shift, treating each likelihood as normal."""
    starts, room = room_bounds[:-1], np.repeat(np.arange(len(room_bounds) - 1), np.diff(room_bounds))
    score, information = _ability_evidence(abilities)
    # The prior so far held the room's shift too. Take that part of its variance out.
    taken_out = np.minimum(shift_sd**2, 0.6 * abilities.prior_sd**2)
    score, information = np.array([score, information]) / (1 - taken_out * information)
    variance = abilities.prior_sd**2 - taken_out
    room_score, room_information = np.add.reduceat(score, starts), np.add.reduceat(information, starts)
    spread = shift_sd**2 * (TAIL_DEGREES - 2)  # the t's squared scale times its degrees
    shift = room_score / (room_information + 1e-9)
    for _ in range(8):
        precision = room_information + (TAIL_DEGREES + 1) / (spread + shift**2)
        shift = room_score / precision
    steps = shift[:, None] + SHIFT_STEPS / np.sqrt(precision)[:, None]
    pull = 1 - variance * information
    return RoomShifts(
        steps,
        -(TAIL_DEGREES + 1) / 2 * np.log1p(steps**2 / spread),
        abilities.prior_mean,
        np.sqrt(variance),
        abilities.prior_mean + variance * score + pull * shift[room],
        np.sqrt(variance * pull),
    )


def _ability_evidence(abilities: Abilities) -> tuple[Floats, Floats]:
    """Each student's score and information for a shift of their prior mean."""
    variance, moved = abilities.prior_sd**2, abilities.mean - abilities.prior_mean
    explained = np.maximum(1 - abilities.sd**2 / variance, np.abs(moved) / FURTHEST_MOVE)
    return moved / variance, np.minimum(explained, 0.99) / variance
