"""Students who come back to a test: after the rest have finished, or to items that they had left."""

import numpy as np
from scipy.special import bdtrc

from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.clock.sittings import FEWEST_IN_A_ROOM, Sittings

PART_SHARE = 0.2  # of a student's answers: as many may be a part of the test, made up on its own
LEAST_GAIN = 3
USUAL_P = 0.01
UNBROKEN = 0.8  # of the places that a part spans, the share that are answered


def carries_on(sittings: Sittings, days: Floats) -> Bools:
    """By stretch: a return on a later day, mostly to give new answers. days: by stretch."""
    return _is_left_behind(sittings) & (days != np.roll(days, 1)) & ~_is_changing(sittings)


def after_the_rest(sittings: Sittings, days: Floats, carrying_share: float) -> Bools:
    """By stretch: a return after the sitting had ended. carrying_share: of students, who finish on a later day."""
    before, finishes = np.roll(sittings.sitting, 1), carries_on(sittings, days)
    n_finishing = np.bincount(before[finishes], minlength=len(sittings.ended))
    is_usual = bdtrc(n_finishing - 1, sittings.n_stretches, carrying_share) > USUAL_P
    return _is_left_behind(sittings) & ~(finishes & (is_usual[before] | _is_large(sittings)))


def _is_left_behind(sittings: Sittings) -> Bools:
    """A room that comes back together, to go on with the test, has not ended."""
    before = np.roll(sittings.sitting, 1)
    n_before = sittings.n_stretches[before]
    with_the_room = (before != sittings.sitting) & (2 * sittings.n_stretches[sittings.sitting] >= n_before)
    is_late = sittings.is_return & (n_before >= FEWEST_IN_A_ROOM) & (sittings.start > sittings.closed[before])
    return is_late & (~with_the_room | _is_changing(sittings))


def reopened(sittings: Sittings) -> Bools:
    """By stamp: an answer to an item that the student had left in an earlier stretch."""
    stamps, stretch, first = sittings.stamps, sittings.stretch, sittings.first
    furthest, nearest = np.maximum.reduceat(stamps.place, first), np.minimum.reduceat(stamps.place, first)
    by_time, reached = np.lexsort((sittings.start, stamps.student[first])), np.empty_like(furthest)
    reached[by_time] = _highest_before(furthest[by_time], stamps.student[first][by_time])
    # One who returns to finish a part has left only what lies behind in that part.
    reached = np.where(sittings.is_return, _highest_before(furthest, (~sittings.is_return).cumsum()), reached)
    is_behind = (stamps.place < reached[stretch]) & _is_in_order(sittings)[stamps.student]

    goes_on, is_changing = sittings.share(is_behind) < 0.5, _is_changing(sittings)
    is_block = _is_large(sittings) & (sittings.size >= UNBROKEN * (furthest - nearest + 1))
    is_late_part = ~goes_on & (is_block | ~sittings.is_return)
    was_unfinished = sittings.share(~is_behind & ~stamps.changed) > 0
    is_review = sittings.is_return[stretch] & (goes_on[stretch] | (was_unfinished[stretch] & stamps.changed))
    is_excused = (is_late_part[stretch] | is_review) & ~is_changing[stretch]
    # A change takes the place of the first answer's stamp, so changes to the last items look like going on.
    return (is_behind & ~is_excused) | (stamps.changed & (sittings.is_return & is_changing)[stretch])


def _is_changing(sittings: Sittings) -> Bools:
    """By stretch: nothing but changes, or mostly gains. One who works on and reviews does neither."""
    gained = np.bincount(sittings.stretch, np.nan_to_num(sittings.stamps.gain), len(sittings.first))
    changed = sittings.share(sittings.stamps.changed)
    return (changed == 1) | ((changed >= 0.75) & (gained >= np.maximum(LEAST_GAIN, sittings.size / 2)))


def _is_large(sittings: Sittings) -> Bools:
    student = sittings.stamps.student
    return sittings.size >= PART_SHARE * np.bincount(student)[student[sittings.first]]


def _is_in_order(sittings: Sittings) -> Bools:
    """By student: whether the places are an order in which the items were worked through."""
    stamps = sittings.stamps
    return 3 * np.bincount(stamps.student, np.diff(stamps.place, prepend=-1) == 1) >= np.bincount(stamps.student)


def _highest_before(values: Ints, owners: Ints) -> Ints:
    """Among the same owner's earlier values, or else negative. owners: in rising order."""
    floor = owners * (values.max(initial=0) + 1)
    return np.append(-1, np.maximum.accumulate(values + floor))[:-1] - floor
