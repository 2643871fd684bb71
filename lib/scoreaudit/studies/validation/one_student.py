"""What one student does, planted in a room: knowing items beforehand, or guessing the ending rapidly."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.answers import NOT_PRESENTED
from scoreaudit.stats.arrays import Ints

ONE_STUDENT = ("preknowledge", "rapid_guessing")
SHARE_OF_ITEMS, RECALLED = 0.25, 0.9
KNOWN_TIME, GUESS_TIME = 0.4, 0.05  # as shares of the time that the student really took


def plant_in_student(
    sheet: Sheet, student: int, key: Ints, scenario: str, rng: Generator
) -> tuple[Ints, list[float] | None]:
    """The student's new letters and seconds. key: (places,). Where no item is marked as compromised, any will do."""
    letters, items = sheet.letters[student], sheet.answers.items[student]
    presented = letters != NOT_PRESENTED
    if scenario == "preknowledge":
        leaked = sheet.forms.items.compromised.eq(True).to_numpy(bool)[items] & presented
        leaked = leaked if leaked.any() else rng.random(len(items)) < SHARE_OF_ITEMS
        places, marks, haste = presented & leaked & (rng.random(len(items)) < RECALLED), key, KNOWN_TIME
    else:
        places = presented & (presented.cumsum() > (1 - SHARE_OF_ITEMS) * presented.sum())
        marks, haste = rng.integers(sheet.answers.option_counts[items]), GUESS_TIME
    seconds = sheet.students.seconds[student]
    if seconds is pd.NA:
        return np.where(places, marks, letters), None
    hasty = set(sheet.forms.positions[sheet.form[student], places])
    hurried = [time * haste if time and position in hasty else time for position, time in enumerate(seconds, 1)]
    return np.where(places, marks, letters), hurried
