"""The most likely ability of each student."""

from collections.abc import Callable

import numpy as np

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Floats, chunks

_SPACING = 0.02
_CHUNK_STUDENTS = 1024


def modal_abilities(
    answers: Answers,
    log_chances: Callable[[Floats], Floats],
    prior_mean: Floats | float = 0.0,
    prior_sd: Floats | float = np.inf,
    bound: float = 4.0,
) -> Floats:
    """The posterior mode on [-bound, bound], to about 1e-4; by default, with no prior, the maximum likelihood estimate.

    log_chances is a model's method of that name. The whole range is searched, as a 3PL likelihood can have several
    peaks. A student with no answers gets the prior mean. Returns (students,).
    """
    nodes = np.linspace(-bound, bound, 2 * round(bound / _SPACING) + 1)
    table = np.maximum(log_chances(nodes), -700)
    if table.shape[:2] != answers.key.shape:
        raise ValueError("The model does not match the answers. A binary model goes with scored(answers).")
    mean = np.broadcast_to(prior_mean, len(answers))
    precision = np.broadcast_to(np.maximum(1 / np.square(prior_sd), 1e-9), len(answers))
    modes = np.empty(len(answers))
    for students, items, options in answers.by_form():
        places, offered = np.nonzero(np.arange(answers.n_options) < answers.option_counts[items, None])
        terms = np.vstack([table[items[places], offered], nodes, -(nodes**2) / 2])
        for chunk in chunks(len(students), _CHUNK_STUDENTS):
            rows, chose = students[chunk], options[chunk][:, places] == offered
            heights = np.column_stack([chose, mean[rows] * precision[rows], precision[rows]]) @ terms
            modes[rows] = _peaks(heights, nodes)
    return modes


def _peaks(heights: Floats, nodes: Floats) -> Floats:
    """The top of a parabola through each row's highest node and its neighbours."""
    highest = heights.argmax(axis=1)
    middle = np.clip(highest, 1, len(nodes) - 2)
    before, at, after = np.take_along_axis(heights, middle[:, None] + np.arange(-1, 2), axis=1).T
    bend = 2 * at - before - after
    top = nodes[middle] + (nodes[1] - nodes[0]) * (after - before) / (2 * np.where(bend > 0, bend, 1))
    return np.where(bend > 0, np.clip(top, nodes[0], nodes[-1]), nodes[highest])
