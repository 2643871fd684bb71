"""The copying score: the log likelihood ratio of copying from a given source to answering alone.

A copied answer matches for certain, and an honest one with the copier's own chance of it, so rare matches weigh most.
The copied items are either scattered, each with one of COPIED_SHARES, or one unbroken run.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.copying.ability_nodes import AbilityNodes
from scoreaudit.stats.copying.similarity import item_places

COPIED_SHARES, FEW_PRIOR = (0.2, 0.45), 0.25
RUN_PRIOR, TYPICAL_RUN_SHARE, SLIP_IN_RUN = 0.2, 0.4, 0.02
CARELESS = 0.02  # the share of answers taken to be blind guesses, so that no one match proves too much
PAIRS_AT_ONCE = 2_000_000


class PairScores(NamedTuple):
    """Pairs who answered an item in common, each once."""

    first: Ints
    second: Ints
    first_copied: Floats
    second_copied: Floats

    @property
    def either_copied(self) -> Floats:
        larger = np.maximum(self.first_copied, self.second_copied)
        return larger + np.log((1 + np.exp(-np.abs(self.first_copied - self.second_copied))) / 2)


def copy_scores(answers: Answers, nodes: AbilityNodes, group_bounds: Ints) -> Iterator[PairScores]:
    """Every pair within each group of consecutive students, a few groups at a time."""
    guess = (CARELESS / answers.option_counts).astype(np.float32)[answers.form_items][answers.form]
    surprise, places = 1 / (np.float32(1 - CARELESS) * nodes.chances + guess), item_places(answers)
    # Weighted by the posterior of working alone, the mean of the nodes' ratios is the ratio with ability unknown.
    weights = softmax(nodes.log_prior - np.einsum("nsp,sp->ns", np.log(surprise), answers.options >= 0), axis=0)
    pairs_before = np.append(0, np.cumsum(np.diff(group_bounds) * (np.diff(group_bounds) - 1) // 2))
    cuts = np.flatnonzero(np.diff(pairs_before[:-1] // PAIRS_AT_ONCE, prepend=-1))
    for start, stop in zip(cuts, [*cuts[1:], len(group_bounds) - 1], strict=True):
        bounds, n_pairs = group_bounds[start : stop + 1], pairs_before[stop] - pairs_before[start]
        rows, ratios = _pair_ratios(
            answers.options, answers.form, answers.form_items, places, surprise, weights, bounds, n_pairs
        )
        yield PairScores(*rows, *np.log(np.clip(ratios, 1e-300, 1e300)).astype(np.float32))


@compiled
def _pair_ratios(
    options: Ints,
    form: Ints,
    form_items: Ints,
    places: Ints,
    surprise: Floats,
    weights: Floats,
    bounds: Ints,
    most_pairs: int,
) -> tuple[Ints, Floats]:
    """The two students (2, pairs), and the likelihood ratio that each copied from the other (2, pairs)."""
    rows, ratios, n_pairs = np.zeros((2, most_pairs), np.int32), np.zeros((2, most_pairs)), 0
    for group in range(len(bounds) - 1):
        first, size = bounds[group], bounds[group + 1] - bounds[group]
        width = (size + 7) // 8 * 8  # whole vector instructions
        theirs, by_copier = np.full((options.shape[1], width), -1.0), np.zeros((size, size))
        states, is_done = np.zeros((7, width)), np.zeros(size, np.bool_)
        for leader in range(size):
            if is_done[leader]:
                continue
            # Everyone's answers, laid out as on this student's form, serve for all who hold that form.
            own_form = form[first + leader]
            for place in range(options.shape[1]):
                for source in range(size):
                    there = places[form[first + source], form_items[own_form, place]]
                    theirs[place, source] = options[first + source, there] if there >= 0 else -1
            for copier in range(leader, size):
                if form[first + copier] == own_form:
                    is_done[copier] = True
                    own, totals = options[first + copier], by_copier[copier]
                    for node in range(len(weights)):
                        weight = weights[node, first + copier]
                        _add_ratios(own, surprise[node, first + copier], weight, theirs, states, totals)
        for one in range(size):
            for other in range(one + 1, size):
                if by_copier[one, other] > 0:
                    rows[0, n_pairs], rows[1, n_pairs] = first + one, first + other
                    ratios[0, n_pairs], ratios[1, n_pairs] = by_copier[one, other], by_copier[other, one]
                    n_pairs += 1
    return rows[:, :n_pairs], ratios[:, :n_pairs]


@compiled
def _add_ratios(own: Ints, surprise: Floats, weight: float, theirs: Floats, states: Floats, totals: Floats) -> None:
    """Add one copier's ratio against every source at once, where they have an item in common.

    The run starts at any item answered and passes through three stages, each of which ends after an item with a fixed
    chance. So runs of middling length are likeliest, and one forward pass adds up all of them.
    """
    few, many, compared = states[0], states[1], states[2]
    early, middle, late, after = states[3], states[4], states[5], states[6]
    for source in range(theirs.shape[1]):
        few[source] = many[source] = 1
        early[source] = middle[source] = late[source] = after[source] = compared[source] = 0
    ends = min(3 / (TYPICAL_RUN_SHARE * len(own)), 0.5)
    stays, all_early, all_middle, all_runs = 1 - ends, 0.0, 0.0, 0.0  # the same pass with no evidence, to divide by
    for place in range(len(own)):
        if own[place] < 0:
            continue
        all_runs += ends * all_middle
        all_early, all_middle = stays * all_early + 1, stays * all_middle + ends * all_early
        option, if_same, marks = float(own[place]), surprise[place] - 1.0, theirs[place]
        for source in range(theirs.shape[1]):
            # The ratio, less 1, if this item was copied: 0 where the source gave no answer to copy.
            gain = if_same if marks[source] == option else (-1.0 if marks[source] >= 0 else 0.0)
            in_run = 1 + (1 - SLIP_IN_RUN) * gain
            few[source] *= 1 + COPIED_SHARES[0] * gain
            many[source] *= 1 + COPIED_SHARES[1] * gain
            after[source] += ends * late[source]
            late[source] = (stays * late[source] + ends * middle[source]) * in_run
            middle[source] = (stays * middle[source] + ends * early[source]) * in_run
            early[source] = (stays * early[source] + 1) * in_run
            compared[source] += abs(gain)
    for source in range(len(totals)):
        if compared[source] > 0 and weight > 0:
            scattered = FEW_PRIOR * few[source] + (1 - FEW_PRIOR) * many[source]
            run = (late[source] + after[source]) / all_runs if all_runs > 0 else scattered
            totals[source] += weight * ((1 - RUN_PRIOR) * scattered + RUN_PRIOR * run)
