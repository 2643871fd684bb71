"""Kinds that are kept from whoever works on a detector, to measure it on what it was not built for."""

import numpy as np

from scoreaudit.stats.answers import BLANK
from scoreaudit.studies.simulate.room import Kind, Room


def interrupted(room: Room) -> None:
    room.shift(room.stretch(6, 14), -room.rng.uniform(0.7, 1.5))


def enriched_group(room: Room) -> None:
    room.learn(~room.weakest(0.65, 0.8) & room.hard_items(8, 14) & room.by_chance(0.3, 0.5))


def basics_only(room: Room) -> None:
    easy = room.some_items(18, 26, -room.exam.easiness)
    room.shift(room.presented, np.where(easy, room.rng.uniform(0.5, 1), -room.rng.uniform(0.2, 0.6)))


def avoids_traps(room: Room) -> None:
    """Some who would have fallen for an item's trap choose again among the other options."""
    lure, counts = room.exam.lure[room.items], room.exam.option_counts[room.items]
    room.mark((room.options == lure) & room.by_chance(0.3, 0.6), (lure + room.rng.integers(1, counts)) % counts)


def never_guesses(room: Room) -> None:
    unsure = ~room.right | (room.rng.random(room.options.shape) < 0.3 * (1 - room.exam.easiness[room.items]))
    room.mark(room.some_students(0.6, 1) & unsure & room.by_chance(0.3, 0.6), BLANK)


def slipped_a_row(room: Room) -> None:
    """A confusing page puts several students' marks one row too low, until they notice."""
    above = np.roll(room.options, 1, axis=1)
    fits = (above >= 0) & (above < room.exam.option_counts[room.items])
    room.mark(room.some_students(0.15, 0.35) & room.stretch(8, 18) & fits, above)


def stand_in(room: Room) -> None:
    """An adult, who is not always right, does a few sheets over."""
    room.mark(room.weakest(0.08, 0.17), np.where(room.by_chance(0.78, 0.92), room.key, room.wrong_options()))


def every_other(room: Room) -> None:
    step = int(room.rng.integers(2, 4))
    spaced = room.stretch(6 * step, 10 * step) & (room.places % step == room.rng.integers(step))
    room.put_right(room.some_students(0.5, 0.85) & spaced)


def no_one_falls(room: Room) -> None:
    """Each student is brought up to the score that last year's place in the room calls for, and a little more."""
    points = room.right.sum(axis=1)
    last_year = np.where(np.isnan(room.last_score), room.ability, room.last_score)
    expected = np.sort(points)[last_year.argsort().argsort()]
    room.put_right(room.some_misses((expected - points)[:, None] + room.count(1, 2)))


def previewed_session(room: Room) -> None:
    """The teacher reads the second session overnight, and goes over some of its items in the morning."""
    n = len(room.exam.topic)
    later = np.isin(np.arange(n), room.items[0, room.length // 2 : room.length])
    room.learn(room.some_items(7, 12, room.rng.random(n) - later) & room.by_chance(0.45, 0.7))


def narrowed_choices(room: Room) -> None:
    """The teacher says which two options to choose between."""
    cells = room.some_students(0.8, 1) & room.some_items(9, 16) & room.marked & ~room.right
    room.mark(cells, np.where(room.by_chance(0.5, 0.6), room.key, room.exam.lure[room.items]))


UNUSUAL = {
    "interrupted": Kind(interrupted),
    "enriched_group": Kind(enriched_group, lasting=0.5),
    "basics_only": Kind(basics_only, lasting=0.5),
    "avoids_traps": Kind(avoids_traps, lasting=0.5),
    "never_guesses": Kind(never_guesses),
    "slipped_a_row": Kind(slipped_a_row),
}
CHEATS = {
    "stand_in": Kind(stand_in, cheating=True, erased=True),
    "every_other": Kind(every_other, cheating=True, erased=True),
    "no_one_falls": Kind(no_one_falls, cheating=True, erased=True),
    "previewed_session": Kind(previewed_session, cheating=True),
    "narrowed_choices": Kind(narrowed_choices, cheating=True),
}
