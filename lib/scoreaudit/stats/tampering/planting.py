"""Standard cheating, planted in one room's answers (after Jacob & Levitt 2003, section V.A).

options: (students, places), coded as in `stats.answers`. key: the right option, (places,) or, where classmates
hold different forms, (students, places). Each function returns new options and leaves cells that were not presented
alone. A blank counts as a wrong answer.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from scoreaudit.stats.answers import NOT_PRESENTED
from scoreaudit.stats.arrays import Bools, Floats, Ints

Planting = Callable[[Ints, Ints, Generator], Ints]
USUAL_LENGTH = 44  # of the test for which counts of items are given


def some_students(options: Ints, share: float, rng: Generator) -> Bools:
    """At least one student. Returns (students, 1)."""
    return (rng.permutation(len(options)) < max(1, round(share * len(options))))[:, None]


def wrong_cells(options: Ints, key: Ints) -> Bools:
    return (options != key) & (options != NOT_PRESENTED)


def lowest_cells(priority: Floats, eligible: Bools, count: int) -> Bools:
    """Each student's `count` eligible cells of lowest priority."""
    return eligible & (np.where(eligible, priority, np.inf).argsort(axis=1).argsort(axis=1) < count)


def some_stretch(n_places: int, length: int, rng: Generator) -> Bools:
    offset = np.arange(n_places) - rng.integers(max(n_places - length, 0) + 1)
    return (offset >= 0) & (offset < length)


def with_marks(options: Ints, marks: Ints, cells: Bools) -> Ints:
    return np.where(cells & (options != NOT_PRESENTED), marks, options).astype(options.dtype)


def fix_next_wrong(options: Ints, key: Ints, rng: Generator, *, count: int, share: float) -> Ints:
    """From a common start in the first half of the test, each touched student's next wrong answers are put right."""
    places = np.arange(options.shape[1])
    wrong = wrong_cells(options, key) & (places >= rng.integers(len(places) // 2 + 1))
    return with_marks(options, key, wrong & (wrong.cumsum(axis=1) <= count) & some_students(options, share, rng))


def write_key_block(options: Ints, key: Ints, rng: Generator, *, count: int, share: float, slips: int = 0) -> Ints:
    """The key over consecutive items; at `slips` of them the teacher's own answer is wrong."""
    block = some_stretch(options.shape[1], count, rng)
    slipped = np.isin(np.arange(len(block)), rng.permutation(np.flatnonzero(block))[:slips])
    n_options = np.maximum(np.maximum(options, key).max(axis=0), 1) + 1  # only letters that the item is seen to have
    marks = np.where(slipped, (key + rng.integers(1, n_options)) % n_options, key)
    return with_marks(options, marks, block & some_students(options, share, rng))


def write_key_scattered(options: Ints, key: Ints, rng: Generator, *, count: int, share: float) -> Ints:
    """The key over the same scattered items for each touched student."""
    return with_marks(options, key, (rng.permutation(options.shape[1]) < count) & some_students(options, share, rng))


def fix_any_wrong(options: Ints, key: Ints, rng: Generator, *, count: int, share: float) -> Ints:
    """Wrong answers put right at random, different ones for each touched student."""
    cells = lowest_cells(rng.random(options.shape), wrong_cells(options, key), count)
    return with_marks(options, key, cells & some_students(options, share, rng))


# A name gives the pattern, the number of items, and the percentage of the room that is touched.
SCENARIOS: dict[str, partial[Ints]] = {
    "next_3_for_25": partial(fix_next_wrong, count=3, share=0.25),
    "next_3_for_50": partial(fix_next_wrong, count=3, share=0.5),
    "next_6_for_25": partial(fix_next_wrong, count=6, share=0.25),
    "next_6_for_50": partial(fix_next_wrong, count=6, share=0.5),
    "block_6_for_50": partial(write_key_block, count=6, share=0.5),
    "block_6_for_100": partial(write_key_block, count=6, share=1.0),
    "scattered_6_for_50": partial(write_key_scattered, count=6, share=0.5),
    "slips_8_for_50": partial(write_key_block, count=8, share=0.5, slips=2),
    "any_3_for_50": partial(fix_any_wrong, count=3, share=0.5),
    "any_6_for_25": partial(fix_any_wrong, count=6, share=0.25),
    "any_6_for_50": partial(fix_any_wrong, count=6, share=0.5),
}


def scaled_to(scenario: partial[Ints], n_places: int) -> Planting:
    """On a short test, the same share of its items: six of nine would be no test of what can be seen."""
    scale = min(n_places / USUAL_LENGTH, 1)
    counts = {name: round(count * scale) for name, count in scenario.keywords.items() if name != "share"}
    return partial(scenario, **counts | {"count": max(counts["count"], 1)})
