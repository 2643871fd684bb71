"""Sheets that fit the test only when read another way: some positions further on, or as another form."""

from dataclasses import dataclass

import numpy as np

from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.compiled import compiled

SHIFTS = (-2, -1, 1, 2)
SHORTEST_STRETCH = 6  # positions, from where a shift starts to the end
MOST_RIVAL_FORMS = 32  # the commonest
TRUST = 0.7  # a student marks as the others do, or else at random, so that a weak one fits too
HANDICAP = 1.0  # of each sheet's log ratio, or the slight habits of a large room would add up
SHARES_MISREAD = (0.15, 0.5, 1.0)  # of a room
ROOM_EVIDENCE, OWN_EVIDENCE = 18.0, 12.0  # log likelihood ratios


@dataclass(frozen=True)
class Misreadings:
    """Each field is (students,)."""

    is_misread: Bools
    shift: Ints  # its marks belong so many positions further on; 0 where it is another form
    start: Ints  # the first position that is shifted, from 0


@compiled
def mark_counts(letters: Ints, form: Ints, n_forms: int, n_options: int) -> Floats:
    """letters: (students, positions), negative where no option is marked. Returns (forms, positions, options)."""
    counts = np.zeros((n_forms, letters.shape[1], n_options))
    for student in range(letters.shape[0]):
        for position in range(letters.shape[1]):
            if letters[student, position] >= 0:
                counts[form[student], position, letters[student, position]] += 1
    return counts


def misreadings(letters: Ints, form: Ints, room_bounds: Ints, counts: Floats) -> Misreadings:
    """counts: the `mark_counts` of the whole test. No key is used."""
    usual = (counts.sum(axis=(0, 1)) + 1) / (counts.sum() + counts.shape[2])
    shares = (counts + 10 * usual) / (counts.sum(axis=2, keepdims=True) + 10)
    weights = np.log(TRUST * shares / usual + 1 - TRUST)
    rivals = np.argsort(-counts.sum(axis=(1, 2)), kind="stable")[:MOST_RIVAL_FORMS]
    reading = _best_readings(letters, form, room_bounds, weights, rivals, np.array(SHIFTS))
    shift, start = np.divmod(reading, letters.shape[1])
    return Misreadings(reading >= 0, np.append(SHIFTS, 0)[shift], start)


@compiled
def _best_readings(letters: Ints, form: Ints, room_bounds: Ints, weights: Floats, rivals: Ints, shifts: Ints) -> Ints:
    """Each student's number in `_log_ratios`, or -1 where the sheet stands as it is."""
    readings = np.full(len(form), -1)
    ratios, given = np.empty(len(shifts) * letters.shape[1] + 1), np.empty(letters.shape[1] + 1)
    for room in range(len(room_bounds) - 1):
        first, stop = room_bounds[room], room_bounds[room + 1]
        hopes = np.zeros(len(ratios))  # no mixture has more evidence than its best sheets
        for student in range(first, stop):
            if _log_ratios(letters[student], form[student], weights, rivals, shifts, given, ratios) > OWN_EVIDENCE:
                readings[student] = ratios.argmax()
            for reading in range(len(ratios)):
                hopes[reading] += max(ratios[reading], 0)
        best = hopes.argmax()
        if hopes[best] < ROOM_EVIDENCE:
            continue
        own = np.empty(stop - first)
        for student in range(first, stop):
            _log_ratios(letters[student], form[student], weights, rivals, shifts, given, ratios)
            own[student - first] = ratios[best] if letters[student].max() >= 0 else 0
        evidence, share = ROOM_EVIDENCE, 0.0
        for tried in SHARES_MISREAD:
            mixed = np.log(1 - tried + tried * np.exp(np.clip(own, -30, 300))).sum()
            if mixed > evidence:
                evidence, share = mixed, tried
        for student in range(first, stop):
            if share * np.exp(min(own[student - first], 300)) > 1 - share and letters[student].max() >= 0:
                readings[student] = best
    return readings


@compiled
def _log_ratios(
    marks: Ints, form: int, weights: Floats, rivals: Ints, shifts: Ints, given: Floats, ratios: Floats
) -> float:
    """Fills `ratios` for each shift and start, and then for the best other form. Returns the highest.

    Each is against the sheet as it stands, or against random marks if those fit better.
    """
    width, highest = len(marks), -1e3
    given[width] = 0
    for position in range(width - 1, -1, -1):
        given[position] = given[position + 1] + (
            weights[form, position, marks[position]] if marks[position] >= 0 else 0
        )
    for number, shift in enumerate(shifts):
        moved = 0.0
        for position in range(width - 1, -1, -1):
            if marks[position] >= 0 and 0 <= position + shift < width:
                moved += weights[form, position + shift, marks[position]]
            ratio = moved - max(given[position], 0) - HANDICAP if width - position >= SHORTEST_STRETCH else -1e3
            ratios[number * width + position] = ratio
            highest = max(highest, ratio)
    ratios[-1] = -1e3
    for rival in rivals:
        if rival != form:
            fit = 0.0
            for position in range(width):
                fit += weights[rival, position, marks[position]] if marks[position] >= 0 else 0
            ratios[-1] = max(ratios[-1], fit - max(given[0], 0) - HANDICAP)
    return max(highest, ratios[-1])
