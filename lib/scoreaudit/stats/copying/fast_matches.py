"""Pairs who give the same answers, both faster than their own pace (Gorney & Wollack 2024)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.copying.similarity import checked_pairs, item_places
from scoreaudit.stats.tails import log_poisson_binomial_tail

BOTH_FAST = 0.25
_CHUNK_PAIRS = 8192


class FastMatches(NamedTuple):
    compared: Ints  # (pairs,), as are all but `chances`
    matches: Ints
    expected: Floats
    z: Floats  # NaN where no item could be compared
    chances: Floats  # (pairs, places)

    def log_tail(self, pairs: Ints | slice = slice(None)) -> Floats:
        return log_poisson_binomial_tail(self.chances[pairs], self.matches[pairs])


def pairs_within(bounds: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Every pair of rows within each group, once, some thousands at a time."""
    later = np.repeat(bounds[1:], np.diff(bounds)) - np.arange(bounds[-1]) - 1
    starts = np.append(0, later.cumsum())
    for start in range(0, starts[-1], _CHUNK_PAIRS):
        pair = np.arange(start, min(start + _CHUNK_PAIRS, starts[-1]))
        first = np.searchsorted(starts, pair, side="right") - 1
        yield first, first + 1 + pair - starts[first]


def fast_matches(answers: Answers, chances: Floats, residuals: Floats, firsts: Ints, seconds: Ints) -> FastMatches:
    """chances: (students, places, options), from `chances_by_place`. residuals: (students, places), from `pace`."""
    if chances.shape != (*residuals.shape, answers.n_options) or residuals.shape != answers.options.shape:
        raise ValueError("Chances must be (students, places, options), and residuals (students, places).")
    firsts, seconds = checked_pairs(answers, firsts, seconds)
    match_chances, counts = np.zeros((len(firsts), residuals.shape[1])), np.zeros((2, len(firsts)), np.int64)
    _compare(
        np.ascontiguousarray(answers.options), answers.form, answers.form_items, item_places(answers), chances,
        residuals, firsts, seconds, match_chances, counts,
    )  # fmt: skip
    expected = match_chances.sum(axis=1)
    variance = expected - np.einsum("ij,ij->i", match_chances, match_chances)
    z = (counts[1] - expected) / np.sqrt(np.where(variance > 0, variance, np.nan))
    return FastMatches(counts[0], counts[1], expected, z, match_chances)


@compiled
def _compare(
    options: Ints, form: Ints, form_items: Ints, places: Ints, chances: Floats, residuals: Floats,
    firsts: Ints, seconds: Ints, match_chances: Floats, counts: Ints,
) -> None:  # fmt: skip
    for pair in range(len(firsts)):
        first, second = firsts[pair], seconds[pair]
        for place in range(options.shape[1]):
            there = places[form[second], form_items[form[first], place]]
            if there < 0 or options[first, place] < 0 or options[second, there] < 0:
                continue
            if np.isnan(residuals[first, place] + residuals[second, there]):
                continue
            same = 0.0
            for option in range(chances.shape[2]):
                same += chances[first, place, option] * chances[second, there, option]
            match_chances[pair, place] = BOTH_FAST * same
            both_fast = (residuals[first, place] < 0) & (residuals[second, there] < 0)
            counts[0, pair] += 1
            counts[1, pair] += both_fast & (options[first, place] == options[second, there])
