"""From time stamps to a room's sittings, and to each student's stretches of work in them."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.met import Met

MINUTE, HOUR, DAY = 60, 3_600, 86_400
LEAST_PAUSE, LONGEST_ITEM = 20 * MINUTE, 2 * HOUR
AMPLE_TIME = 5 * MINUTE  # for an item
FEWEST_IN_A_BATCH = 3
FEWEST_IN_A_ROOM = 5
FINISHED_SHARE = 0.9  # a sitting has ended once so many have stopped; the rest may have extra time
PAUSES_TO_LEAVE = 3  # a student who is idle for so many has left, even if the room goes on


@dataclass(frozen=True)
class Stamps:
    """One value per timed answer, sorted by student, group and time. A group is a session or a class."""

    student: Ints
    group: Ints
    place: Ints  # in the order of delivery
    time: Floats
    seconds: Floats  # AMPLE_TIME where unknown
    changed: Bools
    gain: Floats  # points over the first answer; NaN where that is unknown

    @classmethod
    def of(cls, met: Met, groups: Ints) -> Self:
        """groups: (students, places)."""
        cells = np.nonzero(np.isfinite(met.times) & met.answered & (met.items >= 0))
        order = np.lexsort((met.times[cells], groups[cells], cells[0]))
        at = cells[0][order], cells[1][order]
        first = met.first_points[at]
        gain = np.where(first >= 0, met.points[at] - first, np.float32("nan"))
        seconds = np.where(met.seconds[at] >= 0, met.seconds[at], np.float32(AMPLE_TIME))
        return cls(at[0], groups[at], at[1], met.times[at], seconds, met.changed[at], gain)

    def __len__(self) -> int:
        return len(self.time)

    def take(self, rows: Ints | Bools) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @cached_property
    def is_first(self) -> Bools:
        """Of a student's answers in a group."""
        return is_new(self.student) | is_new(self.group)

    @cached_property
    def idle(self) -> Floats:
        """The time since the student's previous answer that this item does not account for."""
        return np.where(self.is_first, np.inf, np.diff(self.time, prepend=0) - self.seconds)


@dataclass(frozen=True)
class Sittings:
    """A *sitting* is a group's answers up to a pause of the whole group. A *stretch* is one student's time in it."""

    stamps: Stamps
    first: Ints  # each stretch's first stamp
    sitting: Ints  # each stretch's
    ended: Floats  # by sitting: when nearly all its students had stopped
    closed: Floats  # a long pause later

    @cached_property
    def size(self) -> Ints:
        return np.diff(self.first, append=len(self.stamps))

    @cached_property
    def stretch(self) -> Ints:
        """Each stamp's."""
        return np.repeat(np.arange(len(self.first)), self.size)

    @cached_property
    def start(self) -> Floats:
        return self.stamps.time[self.first]

    @cached_property
    def end(self) -> Floats:
        return self.stamps.time[self.first + self.size - 1]

    @cached_property
    def is_return(self) -> Bools:
        """Whether the stretch before this one is the same student's, in the same group."""
        return ~self.stamps.is_first[self.first]

    @cached_property
    def n_stretches(self) -> Ints:
        """By sitting."""
        return np.bincount(self.sitting, minlength=len(self.ended))

    def share(self, of_stamps: Bools) -> Floats:
        """By stretch."""
        return np.bincount(self.stretch, of_stamps, len(self.first)) / self.size


def is_new(labels: Ints) -> Bools:
    return np.diff(labels, prepend=labels[:1] - 1) != 0


def quantiles(values: Floats, groups: Ints, n_groups: int, share: float = 0.5) -> Floats:
    """By group, the highest value that at most this share of the others lie below; NaN for an empty group."""
    counts = np.bincount(groups, minlength=n_groups)
    rank = counts.cumsum() - counts + (share * (counts - 1)).astype(int)
    return np.append(values[np.lexsort((values, groups))], np.nan)[np.where(counts > 0, rank, -1)]


def tells_the_time(stamps: Stamps) -> Bools:
    """False for a date alone, and for answers that were stamped together, as by an upload."""
    run = (np.where(stamps.is_first, np.inf, np.diff(stamps.time, prepend=0)) > LEAST_PAUSE).cumsum() - 1
    size = np.bincount(run)
    span = stamps.time[size.cumsum() - 1] - stamps.time[size.cumsum() - size]
    return ~((size >= FEWEST_IN_A_BATCH) & (span < size))[run] & (stamps.time % DAY != 0)


def long_pause(stamps: Stamps) -> float:
    """Twice what most students' longest wait is, so that an essay or a usual break does not end a sitting."""
    waits = np.where(stamps.idle < LONGEST_ITEM, stamps.idle, 0)
    return max(LEAST_PAUSE, 2 * float(np.quantile(np.maximum.reduceat(waits, np.flatnonzero(stamps.is_first)), 0.75)))


def find_sittings(stamps: Stamps, pause: float) -> Sittings:
    order, sitting = np.lexsort((stamps.seconds, stamps.time, stamps.group)), np.empty(len(stamps), int)
    is_silence = np.diff(stamps.time[order], prepend=0) - stamps.seconds[order] > pause
    sitting[order] = (is_new(stamps.group[order]) | is_silence).cumsum() - 1

    arrives = stamps.is_first | is_new(sitting)
    runs = np.flatnonzero(arrives | (stamps.idle > pause))
    stops = stamps.time[runs + np.diff(runs, append=len(stamps)) - 1]
    ended = quantiles(stops[arrives[runs]], sitting[runs][arrives[runs]], sitting.max(initial=-1) + 1, FINISHED_SHARE)
    # One who finishes early, waits and then checks the work has not left.
    had_left = (stamps.idle[runs] > PAUSES_TO_LEAVE * pause) | (stamps.time[runs] > ended[sitting[runs]] + pause)
    first = runs[arrives[runs] | had_left]
    return Sittings(stamps, first, sitting[first], ended, ended + pause)
