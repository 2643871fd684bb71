"""Honest rooms that are unusual. docs/simulator.md describes each."""

import numpy as np

from scoreaudit.stats.answers import BLANK
from scoreaudit.stats.arrays import Bools
from scoreaudit.studies.simulate.room import Kind, Room


def drilled_topic(room: Room) -> None:
    room.learn(room.one_of(room.exam.topic) & room.by_chance(0.4, 0.6))


def early_topic(room: Room) -> None:
    room.learn((room.exam.topic[room.items] == room.exam.early_topic) & room.by_chance(0.25, 0.5))


def skipped_topic(room: Room) -> None:
    room.guess(room.one_of(room.exam.topic) & room.by_chance(0.5, 0.9))


def wrong_rule(room: Room) -> None:
    """The rule leads to one wrong option of each item, which is often the item's own trap."""
    exam, rng = room.exam, room.rng
    in_topic = np.isin(np.arange(len(exam.topic)), room.items[room.one_of(exam.topic) & room.presented])
    cells = room.some_items(2, 5, rng.random(len(in_topic)) - in_topic)
    taught = np.where(rng.random(len(in_topic)) < 0.5, exam.lure, rng.integers(exam.option_counts))[room.items]
    taught = np.where(taught == room.key, exam.lure[room.items], taught)
    room.mark(cells & room.marked & room.by_chance(0.4, 0.8), taught)


def knew_passage(room: Room) -> None:
    room.learn(room.one_of(room.exam.passage) & room.some_students(0.8, 1) & room.by_chance(0.35, 0.65))


def lucky_review(room: Room) -> None:
    room.learn(room.some_items(3, 6) & room.by_chance(0.25, 0.45))


def top_school(room: Room) -> None:
    room.learn(room.hard_items(2, 4) & room.by_chance(0.45, 0.7))


def tutored_weakest(room: Room) -> None:
    room.shift(room.weakest(0.25, 0.4), room.rng.uniform(0.3, 0.7))


def gave_up(room: Room) -> None:
    rng, n = room.rng, len(room.options)
    stop = room.length * (rng.uniform(0.4, 0.65) + rng.normal(0, 0.07, (n, 1)))
    cells = room.some_students(0.4, 0.9) & (room.places >= stop)
    room.guess(cells)
    room.mark(cells & (rng.random((n, 1)) < rng.uniform(0, 0.4)), BLANK)


def short_of_time(room: Room) -> None:
    """They have been taught to put one letter down whatever they do not reach."""
    late = room.some_students(0.3, 0.7) & (room.places >= room.length - room.count(3, 12, each=True))
    room.mark(late, room.rng.integers(room.exam.option_counts.min()))


def hear_the_test(room: Room, students: Bools) -> None:
    """Wordy items get easier, and more so for weak readers. students: (students, 1)."""
    logits = room.rng.uniform(0.5, 1) * np.clip(1 - 0.4 * room.ability[:, None], 0.2, 2)
    room.shift(students & room.exam.wordy[room.items], logits)


def read_in_second_language(room: Room, students: Bools) -> None:
    room.shift(students & room.exam.wordy[room.items], -room.rng.uniform(0.4, 1))
    room.shift(students & room.exam.cognate[room.items], room.rng.uniform(0.8, 1.5))


def read_aloud(room: Room) -> None:
    students = room.some_students(0.7, 1)[:, 0] & ~room.read_aloud
    hear_the_test(room, students[:, None])
    room.read_aloud |= students


def second_language(room: Room) -> None:
    students = room.some_students(0.6, 1)[:, 0] & ~room.second_language
    read_in_second_language(room, students[:, None])
    room.second_language |= students


UNUSUAL = {
    "drilled_topic": Kind(drilled_topic, lasting=0.5),
    "skipped_topic": Kind(skipped_topic, lasting=0.5),
    "wrong_rule": Kind(wrong_rule, lasting=0.25),
    "knew_passage": Kind(knew_passage, lasting=0.25),
    "lucky_review": Kind(lucky_review, lasting=0.25),
    "top_school": Kind(top_school, lasting=0.5, among=(0.92, 1)),
    "tutored_weakest": Kind(tutored_weakest, lasting=0.5),
    "gave_up": Kind(gave_up, among=(0, 0.7)),
    "short_of_time": Kind(short_of_time),
    "read_aloud": Kind(read_aloud, lasting=0.5, among=(0, 0.4)),
    "second_language": Kind(second_language, lasting=0.5, among=(0, 0.6)),
}
