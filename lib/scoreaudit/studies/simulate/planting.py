"""Good teaching and copying, planted in one room's answers. The arguments are as for standard cheating."""

from functools import partial

import numpy as np
from numpy.random import Generator

from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.tampering.planting import (
    SCENARIOS,
    Planting,
    lowest_cells,
    some_stretch,
    some_students,
    with_marks,
    write_key_scattered,
    wrong_cells,
)

COPIED_SHARES = (0.2, 0.6)


def teach_well(options: Ints, key: Ints, rng: Generator, *, easiness: Floats | None = None) -> Ints:
    """Half of the room gets right the six easiest items that each had wrong.

    easiness: shaped like `key`, higher for an easier item; by default, the share of this room that is right.
    """
    easiness = (options == key).mean(axis=0) if easiness is None else easiness
    cells = lowest_cells(1e-9 * rng.random(options.shape) - easiness, wrong_cells(options, key), 6)
    return with_marks(options, key, cells & some_students(options, 0.5, rng))


def copied_places(n_places: int, rng: Generator) -> Bools:
    """20% to 60% of the places: scattered for half of the copiers, in one run for the others."""
    count = round(rng.uniform(*COPIED_SHARES) * n_places)
    return rng.permutation(n_places) < count if rng.random() < 0.5 else some_stretch(n_places, count, rng)


def copy_answers(options: Ints, copier: int, source: int, places: Bools) -> Ints:
    """One student takes a classmate's marks at these places. A blank is not copied."""
    is_copier = (np.arange(len(options)) == copier)[:, None]
    return with_marks(options, options[source], is_copier & places & (options[source] >= 0))


def copy_from_classmate(options: Ints, key: Ints, rng: Generator) -> Ints:
    """One student, drawn at random, copies from another. Use `copy_answers` to choose the two."""
    if len(options) < 2:
        return options.copy()
    copier, source = rng.choice(len(options), 2, replace=False)
    return copy_answers(options, copier, source, copied_places(options.shape[1], rng))


PLANTINGS: dict[str, Planting] = {
    **SCENARIOS,
    "light_school": partial(write_key_scattered, count=4, share=0.3),
    "good_teacher": teach_well,
    "copier": copy_from_classmate,
}
