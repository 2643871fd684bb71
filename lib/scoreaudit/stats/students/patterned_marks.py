"""Marks made without reading the questions: filled-in endings, and a student's own repeating patterns."""

import numpy as np

from scoreaudit.stats.answers import NOT_PRESENTED
from scoreaudit.stats.arrays import Bools, Ints
from scoreaudit.stats.compiled import compiled

LONG_ENDING, SHORT_ENDING = 5, 3
FEWEST_STUDENTS, SMALLEST_SHARE = 3, 0.02
LONGEST_PERIOD = 10


@compiled
def filled_in_endings(letters: Ints, right: Bools, room_bounds: Ints) -> Bools:
    """Cells where several students of a room end on a long run of one letter that the key does not have.

    Jacob & Levitt 2003, footnote 19. In such a room, shorter endings on that letter count too.
    letters, right: (students, places), sorted by room. Returns (students, places).
    """
    n_students, n_places = letters.shape
    cells = np.zeros((n_students, n_places), np.bool_)
    starts, stops = np.zeros(n_students, np.int64), np.zeros(n_students, np.int64)
    for room in range(len(room_bounds) - 1):
        first, last = room_bounds[room], room_bounds[room + 1]
        long_endings = np.zeros(26, np.int64)
        for student in range(first, last):
            stop = n_places
            while stop > 0 and letters[student, stop - 1] == NOT_PRESENTED:
                stop -= 1
            start, wrong = stop, 0
            while start > 0 and letters[student, start - 1] == letters[student, stop - 1] >= 0:
                start -= 1
                wrong += not right[student, start]
            starts[student], stops[student] = start, stop
            if stop - start >= LONG_ENDING and wrong >= 2:
                long_endings[letters[student, start]] += 1
        enough = max(FEWEST_STUDENTS, SMALLEST_SHARE * (last - first))
        for student in range(first, last):
            start, stop = starts[student], stops[student]
            if stop - start >= SHORT_ENDING and long_endings[letters[student, start]] >= enough:
                cells[student, start:stop] = True
    return cells


@compiled
def patterned_cells(letters: Ints, right: Bools) -> Bools:
    """Cells in a stretch such as CCCCCC or ABCDABCDABC that is mostly wrong: strangers share those by habit.

    letters, right: (students, places). Returns (students, places).
    """
    n_students, n_places = letters.shape
    cells = np.zeros((n_students, n_places), np.bool_)
    for student in range(n_students):
        marks = letters[student]
        for period in range(1, LONGEST_PERIOD + 1):
            fewest_repeats = 5 if period == 1 else 7
            repeats = 0
            for place in range(period, n_places + 1):
                repeated = place < n_places and (marks[place] == marks[place - period]) & (marks[place] >= 0)
                if repeats >= fewest_repeats and not repeated:
                    start = place - repeats - period
                    if 2 * right[student, start:place].sum() <= place - start:
                        cells[student, start:place] = True
                repeats = (repeats + 1) * repeated
    return cells
