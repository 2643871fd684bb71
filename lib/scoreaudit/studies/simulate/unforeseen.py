"""Cheating that was written after the tampering score, which has no pattern for any of it."""

import numpy as np

from scoreaudit.studies.simulate.room import Kind, Room


def _by_item(room: Room, marks: np.ndarray) -> np.ndarray:
    """Each student's marks by item, whatever the form; -1 where there is none."""
    out = np.full((len(marks), len(room.exam.topic)), -1)
    student, place = np.nonzero(room.presented)
    out[student, room.items[student, place]] = marks[student, place]
    return out


def left_for_the_teacher(room: Room) -> None:
    """Students leave blank what they are unsure of. The teacher fills in her own answers, some wrong on hard items."""
    easiness = room.exam.easiness
    slips = room.rng.random(len(easiness)) < room.rng.uniform(0.25, 0.45) * (1 - easiness)
    hers = np.where(slips[room.items], room.exam.lure[room.items], room.key)
    doubt = room.rng.uniform(0.2, 0.37) * room.rng.gamma(4, 0.25, (len(room.options), 1))
    unsure = room.rng.random(room.options.shape) < doubt * np.where(room.right, 0.4 * (1 - easiness[room.items]), 1)
    room.mark(room.some_students(0.5, 0.85) & unsure, hers)


def seating_plan(room: Room) -> None:
    """Each weak student is seated beside a different strong one, and allowed to look."""
    standing = room.standing()[:, 0]
    order, partner = standing.argsort(), np.empty(len(standing), int)
    partner[order] = order[::-1]
    seen = np.take_along_axis(_by_item(room, room.options)[partner], room.items, axis=1)
    room.mark((standing < room.rng.uniform(0.35, 0.5))[:, None] & room.by_chance(0.35, 0.65) & (seen >= 0), seen)


def erasure_party(room: Room) -> None:
    """Two to four adults split the stack, and each corrects the items on a list of their own."""
    adults = int(room.rng.integers(2, 5))
    pile, done = room.rng.integers(adults, size=(len(room.options), 1)), room.some_students(0.6, 0.95)
    for adult in range(adults):
        room.put_right(done & (pile == adult) & room.some_items(6, 10) & room.by_chance(0.85, 1))


def down_the_stack(room: Room) -> None:
    """Each sheet is corrected from its first item, less far on each one, until time runs out."""
    n = len(room.options)
    left = 1 - room.rng.permutation(n)[:, None] / (n * room.rng.uniform(0.35, 0.65))
    reach = room.length * room.rng.uniform(0.6, 0.9) * left
    room.put_right((room.places < reach) & room.by_chance(0.65, 0.9))


def worked_in_groups(room: Room) -> None:
    """Tables of three to five settle part of the test together. The abler have more say, and so has a right answer."""
    n, options = len(room.options), _by_item(room, room.options)
    say = np.exp(0.7 * room.ability)[:, None] * (1 + 0.7 * (_by_item(room, room.right) == 1))
    table, cells = room.rng.permutation(n) // room.rng.integers(3, 6), room.stretch(10, 18) & room.by_chance(0.75, 0.95)
    for number in np.unique(table):
        at = table == number
        votes = np.array(
            [(say[at] * (options[at] == option)).sum(axis=0) for option in range(room.exam.option_counts.max())]
        )
        room.mark(at[:, None] & cells & (votes.max(axis=0) > 0)[room.items], votes.argmax(axis=0)[room.items])


CHEATS = {
    "left_for_the_teacher": Kind(left_for_the_teacher, cheating=True),
    "seating_plan": Kind(seating_plan, cheating=True),
    "erasure_party": Kind(erasure_party, cheating=True, erased=True),
    "down_the_stack": Kind(down_the_stack, cheating=True, erased=True),
    "worked_in_groups": Kind(worked_in_groups, cheating=True),
}
