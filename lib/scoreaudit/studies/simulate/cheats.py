"""Cheating whose size is drawn anew for each room. docs/simulator.md describes each kind."""

import numpy as np

from scoreaudit.studies.simulate.room import Kind, Room


def under_median(room: Room) -> None:
    standing = room.standing()
    chosen = (standing <= 0.5) & (standing > 0.5 - room.rng.uniform(0.28, 0.38))
    room.put_right(chosen & room.some_misses(room.count(5, 7) + room.rng.integers(-1, 2, chosen.shape)))


def weakest_third(room: Room) -> None:
    chosen = room.weakest(0.28, 0.38)
    room.put_right(chosen & room.some_misses(room.count(8, 12) + room.rng.integers(-2, 3, chosen.shape)))


def over_the_cut(room: Room) -> None:
    """Those within reach of the pass mark end on it, or a point or two over."""
    needed = np.ceil(room.exam.pass_mark * room.presented.sum(axis=1)) - room.right.sum(axis=1)
    needed = needed.astype(int)[:, None]
    chosen = (needed > 0) & (needed <= room.count(8, 13))
    room.put_right(chosen & room.some_misses(needed + room.rng.integers(3, size=chosen.shape)))


def own_block(room: Room) -> None:
    room.put_right(room.some_students(0.5, 0.9) & room.stretch(6, 11, each=True))


def two_stretches(room: Room) -> None:
    room.put_right(room.some_students(0.45, 0.8) & (room.stretch(3, 6) | room.stretch(3, 6)))


def hardest_items(room: Room) -> None:
    room.put_right(room.some_students(0.45, 0.8) & room.hard_items(4, 8))


def best_sheet_copied(room: Room) -> None:
    """The best sheet of each form is the key, with its mistakes."""
    same_form = room.form[:, None] == room.form
    best = room.options[np.where(same_form, room.share_right, -1).argmax(axis=1)]
    room.mark(room.weakest(0.3, 0.5) & room.stretch(12, 22) & (best >= 0), best)


def prompted(room: Room) -> None:
    """The proctor walks the rows and points at wrong answers."""
    room.put_right(room.some_students(0.5, 0.8) & room.marked & room.by_chance(0.14, 0.26))


def answers_on_board(room: Room) -> None:
    room.put_right(room.some_students(0.6, 0.9) & room.some_items(6, 10) & room.by_chance(0.8, 0.95))


def shared_leak(room: Room) -> None:
    recalled = room.rng.random(room.options.shape) < room.exam.recall
    room.put_right(room.some_students(0.6, 0.8) & room.exam.leaked[room.items] & recalled)


CHEATS = {
    "under_median": Kind(under_median, cheating=True, erased=True),
    "weakest_third": Kind(weakest_third, cheating=True, erased=True),
    "over_the_cut": Kind(over_the_cut, cheating=True, erased=True),
    "own_block": Kind(own_block, cheating=True, erased=True),
    "two_stretches": Kind(two_stretches, cheating=True, erased=True),
    "hardest_items": Kind(hardest_items, cheating=True, erased=True),
    "best_sheet_copied": Kind(best_sheet_copied, cheating=True, erased=True),
    "prompted": Kind(prompted, cheating=True, erased=True),
    "answers_on_board": Kind(answers_on_board, cheating=True),
}
