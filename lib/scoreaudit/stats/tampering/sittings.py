"""What the tampering score is given: whole rooms, with what is known of their students, and the test's models."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Bools, Floats, Ints, rows_of_groups
from scoreaudit.stats.irt import BinaryModel
from scoreaudit.stats.irt.options import DistractorModel
from scoreaudit.stats.tampering.honest_rooms import HonestRooms, fit_honest_rooms
from scoreaudit.stats.tampering.room_effects import RoomEffects
from scoreaudit.stats.tampering.room_shifts import Abilities

KEPT_SHARES = np.array([0, 0.3, 0.6])  # of a true gain, a year later; all as likely
CELLS_AT_ONCE = 200_000  # some hundred bytes each


@dataclass(frozen=True)
class SharedPatterns:
    """Sets of items on which several rooms did too well alike."""

    items: Bools = field(default_factory=lambda: np.zeros((0, 0), bool))  # (patterns, items)
    leaked: Floats = field(default_factory=lambda: np.zeros(0))  # (patterns,): the share of rooms that knew them
    taught: Floats = field(default_factory=lambda: np.zeros(0))  # (patterns,): the share that had a lesson on them


class HonestModels(NamedTuple):
    binary: BinaryModel
    distractors: DistractorModel
    effects: RoomEffects
    topics: Bools  # (topics, items), from the key
    shared: SharedPatterns
    wrong_at_cut: int = -1  # the most wrong answers that reach the cut score, if one is known


class Sittings(NamedTuple):
    """A room's students are consecutive rows."""

    answers: Answers
    bounds: Ints  # (rooms + 1,)
    abilities: Abilities
    rank: Ints  # (students,): the level of last year's score in the room; see `chosen.ranks_in_rooms`
    supported: Bools  # (students,): has an accommodation, or another language than most
    lasting: Floats | None = None  # (2, students): see `OtherScores.lasting`; None without next year's scores

    @property
    def n_rooms(self) -> int:
        return len(self.bounds) - 1

    def take(self, rooms: Ints) -> tuple[Ints, "Sittings"]:
        """These rooms' rows, and their sittings."""
        rows, bounds = rows_of_groups(self.bounds, rooms)
        abilities = Abilities(*(values[rows] for values in self.abilities))
        known = self.rank[rows], self.supported[rows], None if self.lasting is None else self.lasting[:, rows]
        return rows, Sittings(self.answers.take(rows), bounds, abilities, *known)

    def lasted(self, gain: Floats | float) -> Floats:
        """The ratio of each student's next score, had they truly gained so many sds. Returns (students, 1)."""
        if self.lasting is None:
            return np.ones((len(self.rank), 1), np.float32)
        kept, (lean, precision) = KEPT_SHARES[:, None] * gain, self.lasting
        return np.exp(kept * lean - kept**2 / 2 * precision).mean(axis=0, dtype=np.float32)[:, None]

    def in_parts(self, rooms: Ints) -> Iterator[tuple[Ints, Ints, "Sittings"]]:
        """Some of these rooms at a time, with their rows and sittings."""
        part = np.diff(self.bounds)[rooms].cumsum() * self.answers.options.shape[1] // CELLS_AT_ONCE
        for number in np.unique(part):
            yield rooms[part == number], *self.take(rooms[part == number])

    def null(self, models: HonestModels) -> HonestRooms:
        return fit_honest_rooms(
            self.answers, self.bounds, self.abilities, models.binary, models.distractors, models.effects
        )
