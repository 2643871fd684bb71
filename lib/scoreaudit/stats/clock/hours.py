"""The hours and days on which a test is usually taken. Nothing here supposes that the clock is local."""

from dataclasses import dataclass

import numpy as np

from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.clock.sittings import DAY, HOUR, Sittings, quantiles

SLOT, SLOTS = HOUR // 2, 48
USUAL_SHARE, FEWEST_SCHOOLS = 0.05, 3  # of sittings; and no school or two make a habit of the state
MARGIN, SCHOOL_DAY = 1.5 * HOUR, 7 * HOUR  # the margin takes in the next time zone
WEEKEND = (5, 6)
MAKE_UP_DAYS = 21
OTHER_CLOCK = 3 * HOUR


@dataclass(frozen=True)
class Calendar:
    opens: float  # seconds after midnight
    length: float  # of the usual hours, in seconds
    usual_start: float  # seconds after `opens`
    first_day: float
    last_day: float
    closed: Ints  # days of the week, from Monday as 0

    def day(self, times: Floats) -> Floats:
        return _day(times, self.opens, self.length)

    def is_outside_hours(self, times: Floats) -> Bools:
        return (times - self.opens) % DAY > self.length

    def is_unusual_day(self, times: Floats) -> Bools:
        day = self.day(times)
        is_far = (day < self.first_day - MAKE_UP_DAYS) | (day > self.last_day + MAKE_UP_DAYS)
        return is_far | np.isin(_weekday(day), self.closed)


def _day(times: Floats, opens: float, length: float) -> Floats:
    """Days since 1970. One day turns into the next in the middle of the quiet hours."""
    return np.round((times - (opens + length / 2) % DAY) / DAY)


def _weekday(days: Floats) -> Floats:
    return (days + 3) % 7


def fit_calendar(sittings: Sittings, school: Ints) -> Calendar:
    """school: each stretch's. Returns to a test teach nothing, and a sitting counts once, however large."""
    teaches = ~sittings.is_return
    fewest_schools = min(FEWEST_SCHOOLS, (len(np.unique(school)) + 1) // 2)
    n_sittings = len(np.unique(sittings.sitting[teaches]))

    def is_usual(stretches: Ints, bins: Ints, n_bins: int) -> Bools:
        sitting_counts, school_counts = (
            np.bincount(np.unique(owner[stretches].astype(int) * n_bins + bins) % n_bins, minlength=n_bins)
            for owner in (sittings.sitting, school)
        )
        return (sitting_counts >= USUAL_SHARE * n_sittings) & (school_counts >= fewest_schools)

    taught = teaches[sittings.stretch]
    slots = (sittings.stamps.time[taught] % DAY // SLOT).astype(int)
    busy = np.flatnonzero(is_usual(sittings.stretch[taught], slots, SLOTS))
    opens, length = 0.0, float(DAY)
    if len(busy):
        quiet = np.diff(busy, append=busy[0] + SLOTS) - 1
        opens = float(np.roll(busy, -1)[quiet.argmax()] * SLOT - MARGIN) % DAY
        length = min(DAY, MARGIN + max(DAY - quiet.max() * SLOT + MARGIN, SCHOOL_DAY))

    starts = sittings.start[teaches]
    days = _day(starts, opens, length)
    is_open = is_usual(np.flatnonzero(teaches), _weekday(days).astype(int), 7)
    first_day, last_day = np.quantile(days, [USUAL_SHARE / 2, 1 - USUAL_SHARE / 2], method="nearest")
    closed = np.array([day for day in WEEKEND if not is_open[day]], int)
    return Calendar(opens, length, float(np.median((starts - opens) % DAY)), first_day, last_day, closed)


def keeps_other_hours(sittings: Sittings, school: Ints, calendar: Calendar) -> Bools:
    """By stretch: whether its whole school tests at other hours, day after day, as on another clock."""
    begins, n_schools = ~sittings.is_return, school.max(initial=-1) + 1
    shifts = (sittings.start - calendar.opens - calendar.usual_start + DAY / 2) % DAY - DAY / 2
    is_shifted = quantiles(np.abs(shifts[begins]), school[begins], n_schools) >= OTHER_CLOCK
    outside = begins & calendar.is_outside_hours(sittings.start)
    school_days = np.unique([school[outside], calendar.day(sittings.start[outside])], axis=1)
    return (is_shifted & (np.bincount(school_days[0].astype(int), minlength=n_schools) > 1))[school]
