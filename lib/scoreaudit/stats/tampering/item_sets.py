"""Sets of items on which only some answers are written over: a leak half remembered, a drill, a wrong rule.

See hypotheses.py for the terms. Each search gives a breadth (rooms,) and each room's set (rooms, items).
"""

import numpy as np
from scipy.special import logsumexp

from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.tampering.hypotheses import LARGEST_RATIO, RESCALE_EVERY, Rooms

MOST_ITEMS = 24
PASSAGE_LENGTHS = np.arange(3, 13)


def cell_factors(rooms: Rooms, rate: Floats | float, match: Floats) -> Floats:
    """Each cell's ratio if it is written over at that rate; 1 with no answer. Returns (students, places)."""
    surprise = (rooms.near_surprise[0] + rooms.near_surprise[1]) / 2
    return 1 + np.multiply(rooms.answered, rate, dtype=np.float32) * (match * surprise - 1)


def any_set(
    rooms: Rooms, factors: Floats, share: float, excess: Floats, first_size: int, cost: float = 0
) -> tuple[Floats, Bools]:
    """From the items of highest excess, add or drop one at a time. The sum is over the best set and its neighbours.

    cost: what each item takes from the log prior, for the choice of a wrong option.
    """
    is_seen = np.isfinite(excess)
    sets = (np.argsort(np.argsort(-excess, axis=1, kind="stable"), axis=1) < first_size) & is_seen
    return _climb(factors, rooms.answers.items, rooms.bounds, share, sets, is_seen, float(cost)), sets


def listed_set(log_ratios: Floats, sets: Bools) -> tuple[Floats, Bools]:
    """log_ratios: (rooms, items), if the whole room is touched. sets: (sets, items), all as likely."""
    totals = log_ratios @ sets.T
    return logsumexp(totals, axis=1, b=1 / len(sets)) - totals.max(axis=1), sets[totals.argmax(axis=1)]


def passage(rooms: Rooms, log_ratios: Floats) -> tuple[Floats, Bools]:
    """Items that stand together on some form. log_ratios: as for `listed_set`."""
    form_items, n_places = rooms.answers.form_items, rooms.answers.form_items.shape[1]
    shape = len(form_items), n_places, len(PASSAGE_LENGTHS)
    form, start, length = np.indices(shape).reshape(3, -1)
    stop = np.minimum(start + PASSAGE_LENGTHS[length], rooms.answers.form_lengths[form])
    form, start, stop = (values[stop > start] for values in (form, start, stop))
    before = np.pad(log_ratios[:, form_items].cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
    totals = before[:, form, stop] - before[:, form, start]
    best, sets = totals.argmax(axis=1), np.zeros(log_ratios.shape, bool)
    room, place = np.nonzero((np.arange(n_places) >= start[best, None]) & (np.arange(n_places) < stop[best, None]))
    sets[room, form_items[form[best][room], place]] = True
    # The same passage is on several forms, so more forms do not make it less likely.
    return logsumexp(totals, axis=1, b=1 / len(form)) - totals.max(axis=1), sets


@compiled
def _climb(
    factors: Floats, items: Ints, bounds: Ints, share: float, sets: Bools, is_seen: Bools, cost: float
) -> Floats:
    """Changes `sets` to the best. Returns the breadth. Each size of set is as likely as any other.

    An item that nobody in the room answered is in no set: it would pad one for nothing.
    """
    n_items = sets.shape[1]
    breadth, products, gains = np.zeros(len(sets)), np.zeros(n_items), np.zeros(n_items)
    for room in range(len(sets)):
        first, n_students, size = bounds[room], bounds[room + 1] - bounds[room], sets[room].sum()
        n_seen = is_seen[room].sum()
        flips, ratios = np.full((n_students, n_items), 1.0), np.full(n_students, 1.0)
        for student in range(n_students):
            for place in range(items.shape[1]):
                item, factor = items[first + student, place], factors[first + student, place]
                flips[student, item] *= 1 / factor if sets[room, item] else factor
                ratios[student] *= factor if sets[room, item] else 1
        for _ in range(2 * MOST_ITEMS):
            more = np.log((size + 1) / (n_seen - size)) if size < min(MOST_ITEMS, n_seen) else -np.inf
            fewer = np.log((n_seen - size + 1) / size) if size > 1 else -np.inf
            for item in range(n_items):
                gain = fewer + cost if sets[room, item] else more - cost
                products[item], gains[item] = 1, gain if is_seen[room, item] else -np.inf
            for student in range(n_students):
                touched = share * min(ratios[student], LARGEST_RATIO)
                touched /= 1 - share + touched
                for item in range(n_items):
                    products[item] *= 1 + touched * (flips[student, item] - 1)
                if student % (2 * RESCALE_EVERY) == 2 * RESCALE_EVERY - 1 or student == n_students - 1:
                    for item in range(n_items):
                        products[item], gains[item] = 1, gains[item] + np.log(products[item])
            best = gains.argmax()
            if gains[best] <= 0:
                break
            sets[room, best] = not sets[room, best]
            size += 1 if sets[room, best] else -1
            for student in range(n_students):
                ratios[student], flips[student, best] = ratios[student] * flips[student, best], 1 / flips[student, best]
        breadth[room] = -np.log(MOST_ITEMS) - size * cost
        for count in range(size):
            breadth[room] -= np.log((n_seen - count) / (count + 1))
        for item in range(n_items):
            breadth[room] += np.log1p(np.exp(min(gains[item], 0)))
    return breadth
