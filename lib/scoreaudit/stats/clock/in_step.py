"""A room that answers in step. Students who start together at one pace still drift apart, item by item."""

import numpy as np

from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.clock.sittings import FEWEST_IN_A_ROOM, Sittings, is_new, quantiles
from scoreaudit.stats.groups.ordinary_spread import against_ordinary

FEWEST_PLACES = 8
IN_STEP = 0.5  # of the time that an item takes
LEAST_VARIANCE, TAIL_DEGREES = 0.5, 10  # the first is of a log spread, times the number of students


def spreads(sittings: Sittings) -> tuple[Floats, Bools]:
    """By sitting, how far a typical answer is from the room's at the same place, in items; NaN if it cannot be told.

    Also returns which stamps are in step with their room.
    """
    stamps, stretch, n_sittings = sittings.stamps, sittings.stretch, len(sittings.ended)
    sitting = sittings.sitting[stretch]
    place = stamps.place - np.minimum.reduceat(stamps.place, sittings.first)[stretch]
    width = place.max(initial=0) + 1
    turns, turn, n_present = np.unique(sitting * width + place, return_inverse=True, return_counts=True)
    distance = np.abs(stamps.time - quantiles(stamps.time, turn, len(turns))[turn])
    counts = n_present >= np.maximum(FEWEST_IN_A_ROOM, sittings.n_stretches[turns // width] / 2)
    of_turn = turns[counts] // width
    spread = quantiles(quantiles(distance, turn, len(turns))[counts], of_turn, n_sittings)

    follows = ~is_new(stretch)
    item_time = quantiles(np.diff(stamps.time, prepend=0)[follows], sitting[follows], n_sittings)
    # Stamps that are rounded, or saved every few minutes, coincide without anybody's help.
    tick = np.zeros(n_sittings, int)
    np.gcd.at(tick, sitting, np.round(stamps.time - sittings.ended[sitting]).astype(int))
    is_known = (np.bincount(of_turn, minlength=n_sittings) >= FEWEST_PLACES) & (item_time > 0)
    in_items = np.maximum(spread, np.maximum(tick, 1)) / np.where(is_known, item_time, np.nan)
    return in_items, distance <= IN_STEP * item_time[sitting]


def in_step_p(spread: Floats, n_students: Ints) -> Floats:
    """Against the test's other sittings. Few students are close together by chance more often."""
    noise = 1 / n_students
    return against_ordinary(-np.log(spread), LEAST_VARIANCE * noise, [noise], [noise], TAIL_DEGREES).p_value
