"""What the number-wrong copying indices need to know of everyone who took a test."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Bools, Ints, group_bounds

MOST_PATTERNS = 2000  # kept of each group of a large form; enough to hold S2 within 1% of its exact value
_LARGEST_EXACT_FORM = 5000


@dataclass(frozen=True)
class NumberWrongGroups:
    """A group is the students of one form who chose the same number of wrong options. Sorted by form, then number."""

    form: Ints  # (groups,)
    number_wrong: Ints  # (groups,)
    size: Ints  # (groups,)
    chose: Ints  # (groups, places, options): how many students chose each option
    patterns: NDArray[np.uint8]  # (sampled students, bytes): a bit for each accepted option, set if chosen
    pattern_bounds: Ints  # (groups + 1,): each group's rows of `patterns`


def fit_groups(answers: Answers, most_patterns: int = MOST_PATTERNS) -> NumberWrongGroups:
    """Count the options chosen in each group, and keep its students' right answers, or a sample of them."""
    n_places, n_options = answers.options.shape[1], answers.n_options
    n_bytes = int(answers.key.sum(axis=1)[answers.form_items].sum(axis=1).max()) // 8 + 1
    forms, numbers, sizes, chose, samples = [], [], [], [], [np.empty((0, n_bytes), np.uint8)]
    for students, items, options in answers.by_form():
        right = right_choices(options, answers.key[items])
        wrong = number_wrong(options, right)
        patterns = np.zeros((len(students), n_bytes), np.uint8)
        packed = np.packbits(right, axis=1)
        patterns[:, : packed.shape[1]] = packed
        order = np.lexsort((*patterns.T, wrong))
        for rows in np.split(order, group_bounds(wrong[order])[1:-1]):
            forms.append(answers.form[students[0]])
            numbers.append(wrong[rows[0]])
            sizes.append(len(rows))
            own = answers.options[students[rows]]
            chose.append(np.stack([(own == option).sum(axis=0, dtype=np.int32) for option in range(n_options)], axis=1))
            # Even steps through the sorted patterns: a stratified sample that the order of the rows cannot change.
            kept = min(len(rows), most_patterns) if len(students) > _LARGEST_EXACT_FORM else len(rows)
            samples.append(patterns[rows[(2 * np.arange(kept) + 1) * len(rows) // (2 * kept)]])
    return NumberWrongGroups(
        form=np.array(forms, np.int32),
        number_wrong=np.array(numbers, np.int32),
        size=np.array(sizes, np.int32),
        chose=np.array(chose, np.int32).reshape(len(forms), n_places, n_options),
        patterns=np.concatenate(samples),
        pattern_bounds=np.cumsum([len(sample) for sample in samples]),
    )


def right_choices(options: Ints, key: Bools) -> Bools:
    """Which accepted options each student chose. options: (students, length); key: (length, options).

    Returns (students, accepted options). Two students who chose different accepted options do not match.
    """
    places, accepted = np.nonzero(key)
    return options.take(places, axis=1) == accepted.astype(np.int8)


def number_wrong(options: Ints, right: Bools) -> Ints:
    """Blanks and several marks are neither right nor wrong."""
    return (options >= 0).sum(axis=1, dtype=np.int32) - right.sum(axis=1, dtype=np.int32)
