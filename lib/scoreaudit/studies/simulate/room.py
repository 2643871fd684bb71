"""A room's sheets as teachers and students can change them. The simulator and `validate` both plant through this."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit

from scoreaudit.stats.answers import NOT_PRESENTED
from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.tampering.planting import USUAL_LENGTH

LOGITS_PER_SD = 1.1
READ_ALOUD, SECOND_LANGUAGE = "read_aloud", "es"  # as `accommodations` and `language` record them


class Exam:
    """What is the same in every room that sits a test. Arrays are by item.

    easiness: the share of students who are right. lure: the most popular wrong option. pass_mark: a share right.
    """

    def __init__(
        self, topic: Ints, passage: Ints, easiness: Floats, lure: Ints, options: Ints, pass_mark: float, rng: Generator
    ) -> None:
        self.topic, self.passage, self.lure, self.option_counts = topic, passage, lure, options
        self.easiness, self.pass_mark = np.clip(easiness, 0.02, 0.98), pass_mark
        n = len(topic)
        self.wordy = rng.permutation(n) < n * rng.uniform(0.25, 0.4)
        self.cognate = ~self.wordy & (rng.random(n) < 0.17)  # easier for a speaker of the second language
        self.leaked = rng.permutation(n) < round(rng.integers(8, 13) * n / USUAL_LENGTH)
        self.recall = rng.choice([0.9, 1.0])
        self.early_topic = rng.choice(topic)


@dataclass
class Room:
    """Cells are (students, places), in the order of each student's form. A choice of students is (students, 1), and a
    choice of items or places is cells, so that `&` joins them. Sizes are drawn between `low` and `high`.
    """

    exam: Exam
    rng: Generator
    options: Ints  # changed in place
    key: Ints
    items: Ints
    form: Ints
    ability: Floats  # (students,), in standard deviations
    last_score: Floats  # (students,), in standard deviations; NaN where there is none
    read_aloud: Bools  # (students,), changed in place
    second_language: Bools  # (students,), changed in place

    @cached_property
    def presented(self) -> Bools:
        return np.asarray(self.options != NOT_PRESENTED)

    @cached_property
    def length(self) -> int:
        return int(np.flatnonzero(self.presented.any(axis=0))[-1]) + 1

    @property
    def places(self) -> Ints:
        return np.arange(self.options.shape[1])

    @property
    def right(self) -> Bools:
        return np.asarray(self.options == self.key)

    @property
    def marked(self) -> Bools:
        return self.options >= 0

    @property
    def share_right(self) -> Floats:
        return self.right.sum(axis=1) / self.presented.sum(axis=1)

    def count(self, low: int, high: int, each: bool = False) -> Ints:
        """A number of items or points: for the room, or with `each` for each student, (students, 1)."""
        drawn = self.rng.integers(low, high + 1, (len(self.options), 1) if each else None)
        return np.maximum(np.rint(drawn * self.length / USUAL_LENGTH), 1).astype(int)

    def by_chance(self, low: float, high: float) -> Bools:
        return self.rng.random(self.options.shape) < self.rng.uniform(low, high)

    def standing(self) -> Floats:
        """Ranks from 0 to 1 by last year's score, by this test, or by the teacher's impression. (students, 1)."""
        impression = 0.8 * self.ability + self.rng.normal(0, 0.5, len(self.ability))
        last_year = np.where(np.isnan(self.last_score), impression, self.last_score)
        basis = (last_year, self.share_right, impression)[self.rng.integers(3)]
        order = np.lexsort((self.rng.random(len(basis)), basis))
        return (order.argsort()[:, None] + 0.5) / len(basis)

    def some_students(self, low: float, high: float) -> Bools:
        n = len(self.options)
        return (self.rng.permutation(n) < max(1, round(n * self.rng.uniform(low, high))))[:, None]

    def weakest(self, low: float, high: float) -> Bools:
        standing = self.standing()
        return standing <= np.maximum(self.rng.uniform(low, high), standing.min())

    def some_items(self, low: int, high: int, priority: Floats | None = None) -> Bools:
        """The same items wherever each form has them: at random, or those of lowest priority, (items,)."""
        held = np.unique(self.items[self.presented])
        order = self.rng.permutation(held) if priority is None else held[priority[held].argsort()]
        return np.isin(self.items, order[: int(np.ceil(self.count(low, high) * len(held) / self.length))])

    def hard_items(self, low: int, high: int) -> Bools:
        """Those that look hardest to a teacher."""
        return self.some_items(low, high, self.exam.easiness + self.rng.normal(0, 0.08, len(self.exam.easiness)))

    def one_of(self, groups: Ints) -> Bools:
        """The items of one topic or passage. groups: (items,)."""
        return np.asarray(groups[self.items] == groups[self.rng.choice(self.items[self.presented])])

    def stretch(self, low: int, high: int, each: bool = False) -> Bools:
        """Consecutive places: the same on all sheets, or with `each` different on every one."""
        count = self.count(low, high, each)
        start = self.rng.integers(np.maximum(self.length - count, 0) + 1)
        return np.broadcast_to((self.places >= start) & (self.places < start + count), self.options.shape)

    def some_misses(self, counts: Ints) -> Bools:
        """So many of each student's wrong or blank cells, at random. counts: (students, 1)."""
        missed = self.presented & ~self.right
        return missed & (np.where(missed, self.rng.random(missed.shape), 1).argsort(axis=1).argsort(axis=1) < counts)

    def mark(self, cells: Bools, marks: Ints | int) -> None:
        np.copyto(self.options, marks, "unsafe", cells & self.presented)

    def put_right(self, cells: Bools) -> None:
        self.mark(cells, self.key)

    def learn(self, cells: Bools) -> None:
        """Knowing more does not fill in what a student left blank."""
        self.put_right(cells & self.marked)

    def guess(self, cells: Bools) -> None:
        self.mark(cells & self.marked, self.rng.integers(self.exam.option_counts[self.items]))

    def wrong_options(self) -> Ints:
        counts = self.exam.option_counts[self.items]
        return (self.key + self.rng.integers(1, counts)) % counts

    def shift(self, cells: Bools, logits: Floats | float) -> None:
        """Make these cells easier or harder, as a change in ability would."""
        before = logit(self.exam.easiness)[self.items] + LOGITS_PER_SD * self.ability[:, None]
        draw = self.rng.random(self.options.shape)
        gained, lost = draw > expit(-before - logits) / expit(-before), draw > expit(before + logits) / expit(before)
        self.mark(cells & lost & self.right, self.wrong_options())
        self.learn(cells & gained)


@dataclass(frozen=True)
class Kind:
    """Something that happens in a room."""

    plant: Callable[[Room], None]
    cheating: bool = False
    erased: bool = False  # done to answers already marked, so that first answers can show it
    lasting: float = 0  # the share of a student's gain or loss that is still there next year
    among: tuple[float, float] = (0, 1)  # the honest rooms that it happens to, as ranks of their achievement

    def pick_room(self, ranks: Floats, free: Ints, rng: Generator) -> int:
        """ranks: (rooms,), from 0 to 1. Returns one of `free`, a suitable one if there is any."""
        suitable = free[(ranks[free] >= self.among[0]) & (ranks[free] <= self.among[1])]
        return int(rng.choice(suitable if len(suitable) else free))
