"""The copying score where students meet items of their own, of any type: on those in common, and when they were met.

As on a form, an item contributes 1 - r + r x 1{same answer} / P(the copier gives it). The copier either remembers what
the source answered earlier, or waits and answers along with the source.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp, softmax

from scoreaudit.stats.arrays import Bools, Floats, Ints, chunks, group_bounds
from scoreaudit.stats.copying.ability_nodes import NODES
from scoreaudit.stats.copying.rarity import Given, Rarity, given_answers, how_many_share, response_shares
from scoreaudit.stats.copying.score import PairScores
from scoreaudit.stats.irt.credit import CreditModel
from scoreaudit.stats.irt.posterior import GRID
from scoreaudit.stats.met import Met

COPIED_SHARES = np.array([0.35, 0.8], np.float32)
PRIORS = np.array([[0.2, 0.2], [0.2, 0.4]])  # (remembers or waits, share)
EARLIEST_LAG, LATEST_LAG, DAY = -15.0, 60.0, 86_400  # seconds after the source: about the same moment
LEAST_CHANCE = 0.002  # so that no one match proves too much
LEAST_RIGHT_CHANCE = 0.3  # a right answer may be the teacher's doing
COMPARISONS_AT_ONCE = 300_000


class PairCounts(NamedTuple):
    """Each field is (pairs,), or (pairs, 2) with the first and then the second student as the copier."""

    items_compared: Ints
    matches: Ints
    wrong_matches: Ints
    typed_matches: Ints
    expected_matches: Floats
    expected_wrong_matches: Floats


class _Comparisons(NamedTuple):
    """Items that two students both answered, pair by pair in the first one's order of delivery."""

    first: Ints  # (comparisons,): cells of `Given`
    second: Ints
    lag: Floats  # seconds by which the first answered after the second; NaN where unknown
    starts: Ints  # (pairs,)

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts, axis=-1, dtype=np.result_type(values, np.int32))


@dataclass(frozen=True)
class Compared:
    """Students' answers, ready to be set beside each other. The arrays follow `given` unless they say otherwise."""

    given: Given
    curves: CreditModel
    is_typed: Bools
    group: Ints  # only answers that were given in one group are compared
    times: Floats
    crowding: Floats  # the share of the student's sitting that was answered at about this moment
    shares: Floats
    least_chances: Floats
    nodes: Ints  # (nodes, students): of GRID
    weights: Floats  # (nodes, students)

    @classmethod
    def of(
        cls, met: Met, curves: CreditModel, rarity: Rarity, prior: tuple[Floats, Floats], room: Ints, groups: Ints
    ) -> Self:
        """room: (students,), from 0. groups: (students, places), from 0."""
        given = given_answers(met, curves, rarity.wrong_options, rarity.is_compared)
        cells = given.student, given.place
        # What others than the pair give in a class or a session, any of its students may.
        least = np.where(given.is_wrong, LEAST_CHANCE, LEAST_RIGHT_CHANCE)
        for together in (room[given.student], groups[cells]):
            least = np.maximum(
                least, (how_many_share(together, given.answer) - 2) / how_many_share(together, given.item)
            )
        is_typed, shares = rarity.wrong_options[given.item] == 0, response_shares(given, rarity, room)
        crowding, nodes = _crowding(met.times)[cells], _ability_nodes(met, curves, *prior)
        return cls(given, curves, is_typed, groups[cells], met.times[cells], crowding, shares, least, *nodes)

    def scores(self, students: Ints | None = None) -> Iterator[PairScores]:
        """Every pair with an item in common, perhaps only among these students, in order and a few at a time."""
        for both in self._comparisons(students):
            first, second = (self.given.student[cells[both.starts]] for cells in (both.first, both.second))
            first_copied = self._log_ratios(both, both.first, both.second, both.lag)
            yield PairScores(first, second, first_copied, self._log_ratios(both, both.second, both.first, -both.lag))

    def counts(self, first: Ints, second: Ints) -> PairCounts:
        """Of these pairs; 0 for one with nothing in common."""
        given, columns = self.given, np.zeros((8, len(first)))
        wanted = pair_keys(np.minimum(first, second), np.maximum(first, second))
        for both in self._comparisons(np.append(first, second)):
            one, other = both.first, both.second
            is_same, is_wrong = given.answer[one] == given.answer[other], given.is_wrong[one]
            expected = [
                self.curves.table[given.row[source], self.nodes[len(NODES) // 2, given.student[copier]]]
                * self.shares[source]
                for copier, source in ((one, other), (other, one))
            ]
            terms = [one >= 0, is_same, is_same & is_wrong, is_same & is_wrong & self.is_typed[one], *expected]
            terms += [expected[0] * given.is_wrong[other], expected[1] * is_wrong]
            is_here, at = found_among(wanted, pair_keys(*(given.student[each[both.starts]] for each in (one, other))))
            columns[:, is_here] = both.sums(np.array(terms, float))[:, at]
        every, wrong = (np.where(first < second, each, each[::-1]).T for each in (columns[4:6], columns[6:]))
        return PairCounts._make([*columns[:4].astype(int), every, wrong])

    def _comparisons(self, students: Ints | None) -> Iterator[_Comparisons]:
        student = self.given.student
        cells = np.flatnonzero(np.isin(student, student if students is None else students))
        keys = pair_keys(self.group[cells], self.given.item[cells])
        order = np.argsort(keys, kind="stable")
        rank = np.argsort(order)
        n_later = np.searchsorted(keys[order], keys, side="right") - rank - 1
        bounds = group_bounds(student[cells])
        cuts = bounds[group_bounds(np.append(0, n_later.cumsum())[bounds[:-1]] // COMPARISONS_AT_ONCE)]
        for start, stop in pairwise(cuts):
            counts = n_later[start:stop]
            own = np.repeat(np.arange(start, stop), counts)
            further = np.arange(len(own)) - np.repeat(counts.cumsum() - counts, counts) + 1
            first, second = cells[own], cells[order[rank[own] + further]]
            days_apart = np.abs(self.times[first] // DAY - self.times[second] // DAY)
            kept = np.flatnonzero(~(days_apart > 0) & (student[first] != student[second]))
            pairs = pair_keys(student[first[kept]], student[second[kept]])
            first, second = (each[kept[np.argsort(pairs, kind="stable")]] for each in (first, second))
            if len(kept):
                yield _Comparisons(
                    first, second, self.times[first] - self.times[second], group_bounds(np.sort(pairs))[:-1]
                )

    def _log_ratios(self, both: _Comparisons, copier: Ints, source: Ints, lag: Floats) -> Floats:
        given = self.given
        chances = self.curves.table[given.row[copier], self.nodes[:, given.student[copier]]] * self.shares[copier]
        is_same = given.answer[copier] == given.answer[source]
        surprise = (is_same / np.maximum(chances, self.least_chances[copier])).astype(np.float32)
        # Honest students who work at one pace meet an item together if it comes at about the same place for both. The
        # chance of any one gap between its places is below 1 / (1 + gap), and a gap that held before may hold again.
        gap = given.place[copier] - given.place[source]
        pair, is_held = np.repeat(both.starts, np.diff(both.starts, append=len(gap))), np.ones(len(gap), bool)
        is_held[np.unique(pair_keys(pair, gap - gap.min()), return_index=True)[1]] = False
        by_chance = np.maximum(np.maximum(1 / (1 + np.abs(gap)), self.crowding[source]), is_held)
        along = np.where(np.isnan(lag), 1, ((lag >= EARLIEST_LAG) & (lag <= LATEST_LAG)) / by_chance)
        if_copied = np.stack([np.where(lag < EARLIEST_LAG, 1, surprise), surprise * along.astype(np.float32)])
        logs = both.sums(np.log(1 + COPIED_SHARES[:, None, None] * (if_copied[:, None] - 1)))
        weights = PRIORS[:, :, None, None] * self.weights[:, given.student[copier[both.starts]]]
        return np.asarray(logsumexp(logs, axis=(0, 1, 2), b=weights), np.float32)


def pair_keys(first: Ints, second: Ints) -> Ints:
    return first.astype(np.int64) << 32 | second


def found_among(keys: Ints, ordered: Ints) -> tuple[Bools, Ints]:
    """Which keys are among the ordered ones, and where those are."""
    at = np.searchsorted(ordered, keys)
    is_found = np.append(ordered, -1)[at] == keys
    return is_found, at[is_found]


def _crowding(times: Floats) -> Floats:
    """It is 1 where a whole sitting bears one time, as after an outage."""
    shares = np.ones(times.shape, np.float32)
    for block in chunks(len(times) if np.isfinite(times).any() else 0, 256):
        apart = np.abs(times[block, :, None] - times[block, None, :])
        shares[block] = (apart <= (LATEST_LAG - EARLIEST_LAG) / 2).sum(axis=2) / np.maximum(
            (apart < DAY / 8).sum(axis=2), 1
        )
    return shares


def _ability_nodes(met: Met, curves: CreditModel, mean: Floats, sd: Floats) -> tuple[Ints, Floats]:
    """Weighted by the posterior of working alone, the mean of the nodes' ratios is the ratio with ability unknown."""
    after = curves.posterior(curves.rows(met.items, met.points), mean, sd)
    nodes = np.searchsorted((GRID[1:] + GRID[:-1]) / 2, after.mean + np.array(NODES)[:, None] * after.sd)
    logs = curves.log_likelihoods(met)[np.arange(len(met)), nodes] - ((GRID[nodes] - mean) / sd) ** 2 / 2
    return nodes, softmax(logs, axis=0)
