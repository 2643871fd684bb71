"""Cheating and good teaching, planted in one room's answers (after Jacob & Levitt 2003, section V.A).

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
COPIED_SHARES = (0.2, 0.6)


def _some_students(options: Ints, share: float, rng: Generator) -> Bools:
    """At least one student. Returns (students, 1)."""
    return (rng.permutation(len(options)) < max(1, round(share * len(options))))[:, None]


def _wrong(options: Ints, key: Ints) -> Bools:
    return (options != key) & (options != NOT_PRESENTED)


def _lowest(priority: Floats, eligible: Bools, count: int) -> Bools:
    """Each student's `count` eligible cells of lowest priority."""
    return eligible & (np.where(eligible, priority, np.inf).argsort(axis=1).argsort(axis=1) < count)


def _window(n_places: int, length: int, rng: Generator) -> Bools:
    offset = np.arange(n_places) - rng.integers(max(n_places - length, 0) + 1)
    return (offset >= 0) & (offset < length)


def _write(options: Ints, marks: Ints, cells: Bools) -> Ints:
    return np.where(cells & (options != NOT_PRESENTED), marks, options).astype(options.dtype)


def fix_next_wrong(options: Ints, key: Ints, rng: Generator, *, count: int, share: float) -> Ints:
    """From a common start in the first half of the test, each touched student's next wrong answers are put right."""
    places = np.arange(options.shape[1])
    wrong = _wrong(options, key) & (places >= rng.integers(len(places) // 2 + 1))
    return _write(options, key, wrong & (wrong.cumsum(axis=1) <= count) & _some_students(options, share, rng))


def write_key_block(options: Ints, key: Ints, rng: Generator, *, count: int, share: float, slips: int = 0) -> Ints:
    """The key over consecutive items; at `slips` of them the teacher's own answer is wrong."""
    block = _window(options.shape[1], count, rng)
    slipped = np.isin(np.arange(len(block)), rng.permutation(np.flatnonzero(block))[:slips])
    n_options = np.maximum(np.maximum(options, key).max(axis=0), 1) + 1  # only letters that the item is seen to have
    marks = np.where(slipped, (key + rng.integers(1, n_options)) % n_options, key)
    return _write(options, marks, block & _some_students(options, share, rng))


def write_key_scattered(options: Ints, key: Ints, rng: Generator, *, count: int, share: float) -> Ints:
    """The key over the same scattered items for each touched student."""
    return _write(options, key, (rng.permutation(options.shape[1]) < count) & _some_students(options, share, rng))


def fix_any_wrong(options: Ints, key: Ints, rng: Generator, *, count: int, share: float) -> Ints:
    """Wrong answers put right at random, different ones for each touched student."""
    cells = _lowest(rng.random(options.shape), _wrong(options, key), count)
    return _write(options, key, cells & _some_students(options, share, rng))


def teach_well(options: Ints, key: Ints, rng: Generator, *, easiness: Floats | None = None) -> Ints:
    """Half of the room gets right the six easiest items that each had wrong.

    easiness: shaped like `key`, higher for an easier item; by default, the share of this room that is right.
    """
    easiness = (options == key).mean(axis=0) if easiness is None else easiness
    cells = _lowest(1e-9 * rng.random(options.shape) - easiness, _wrong(options, key), 6)
    return _write(options, key, cells & _some_students(options, 0.5, rng))


def copied_places(n_places: int, rng: Generator) -> Bools:
    """20% to 60% of the places: scattered for half of the copiers, in one run for the others."""
    count = round(rng.uniform(*COPIED_SHARES) * n_places)
    return rng.permutation(n_places) < count if rng.random() < 0.5 else _window(n_places, count, rng)


def copy_answers(options: Ints, copier: int, source: int, places: Bools) -> Ints:
    """One student takes a classmate's marks at these places. A blank is not copied."""
    is_copier = (np.arange(len(options)) == copier)[:, None]
    return _write(options, options[source], is_copier & places & (options[source] >= 0))


def copy_from_classmate(options: Ints, key: Ints, rng: Generator) -> Ints:
    """One student, drawn at random, copies from another. Use `copy_answers` to choose the two."""
    if len(options) < 2:
        return options.copy()
    copier, source = rng.choice(len(options), 2, replace=False)
    return copy_answers(options, copier, source, copied_places(options.shape[1], rng))


# A name gives the pattern, the number of items, and the percentage of the room that is touched.
SCENARIOS: dict[str, Planting] = {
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
PLANTINGS: dict[str, Planting] = {
    **SCENARIOS,
    "light_school": partial(write_key_scattered, count=4, share=0.3),
    "good_teacher": teach_well,
    "copier": copy_from_classmate,
}
