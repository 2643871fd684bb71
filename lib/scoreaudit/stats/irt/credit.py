"""Curves for items of every type: the 3PL for one choice, and generalised partial credit (Muraki 1992) for the rest.

A *table* has a row for each item and number of points, and a column for each node of GRID.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scoreaudit.stats.arrays import Floats, Ints, chunks
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.irt.posterior import GRID, Posterior
from scoreaudit.stats.met import NONE, Met

EVERY_ITEM = slice(None)
SLOPE, GUESSING, FIRST_STEP = 0, 1, 2  # the columns of an item's parameters
_BLOCK_STUDENTS = 1024
_SMALLEST_LOG, _OUT_OF_REACH = -60.0, 14.0
_NOBODY = 1e-7  # expected students at a node


@dataclass(frozen=True)
class CreditModel:
    """The log odds of k points against k - 1 are slope x ability + intercepts[k - 1]. Ability has mean 0 and sd 1.

    A one-point item is also guessed right, with the chance `guessing`.
    """

    max_points: Ints  # (items,)
    slope: Floats  # (items,)
    intercepts: Floats  # (items, most points)
    guessing: Floats  # (items,)

    def chances(self, abilities: Floats = GRID, items: Ints | slice = EVERY_ITEM) -> Floats:
        """Of each number of points; 0 above an item's most. Returns float32 (items, categories, abilities)."""
        max_points, categories = self.max_points[items], self.intercepts.shape[1] + 1
        starts = np.arange(len(max_points) + 1) * categories
        curves = max_points, self.slope[items], self.intercepts[items], self.guessing[items]
        return _chances(*curves, starts, np.asarray(abilities, float)).reshape(-1, categories, len(abilities))

    @cached_property
    def first_rows(self) -> Ints:
        """Where each item's rows of a table start, and then the number of rows."""
        return np.append(0, np.cumsum(self.max_points + 1))

    @cached_property
    def table(self) -> Floats:
        """`chances` without the zeros."""
        return _chances(self.max_points, self.slope, self.intercepts, self.guessing, self.first_rows, GRID)

    @cached_property
    def log_table(self) -> Floats:
        return np.log(self.table)

    def rows(self, items: Ints, points: Ints) -> Ints:
        """Each cell's row of a table; NONE where there is no answer."""
        rows = self.first_rows.astype(np.int32)[items] + np.minimum(points, self.max_points.astype(np.int8)[items])
        return np.where((items >= 0) & (points >= 0), rows, np.int32(NONE))

    def log_likelihoods(self, met: Met) -> Floats:
        """Of each student's points. Returns float32 (students, nodes)."""
        return summed_rows(self.log_table, self.rows(met.items, met.points))

    def posterior(self, rows: Ints, mean: Floats | float, sd: Floats | float, keep_counts: bool = False) -> Posterior:
        """Abilities, given each student's `rows` and normal prior. Its counts are a table, and it has no weights."""
        means, sds = (np.full(len(rows), each, float) for each in (mean, sd))
        moments, counts = np.empty((len(rows), 3)), np.zeros(self.table.shape if keep_counts else (0, len(GRID)))
        for block in chunks(len(rows), _BLOCK_STUDENTS):
            own = summed_rows(self.log_table, rows[block])
            moments[block] = _integrate(own, means[block], sds[block], GRID, rows[block], counts)
        log_likelihood = moments[:, 2] + np.log((GRID[1] - GRID[0]) / np.sqrt(2 * np.pi) / sds)
        return Posterior(moments[:, 0], moments[:, 1], log_likelihood, np.empty((0, len(GRID))), counts)

    def by_item(self, by_row: np.ndarray) -> np.ndarray:
        """Sums over each item's rows of a table."""
        return np.add.reduceat(by_row, self.first_rows[:-1])

    def scores(self, counts: Floats, centres: Floats) -> tuple[Floats, Floats]:
        """Gradient (items, parameters) and information (items, parameters, parameters) of a table of counts.

        The parameters are the slope, the logit of guessing, and each step's log odds at the item's centre of ability.
        """
        return _scores(counts, self.table, self.guessing, self.first_rows, centres, GRID, self.intercepts.shape[1])


@compiled
def summed_rows(table: Floats, rows: Ints) -> Floats:
    """For each student, the sum of these rows of the table; one below 0 is skipped. rows: (students, places).

    A table that is (items, categories, nodes) can be reshaped, with rows of item x categories + points.
    """
    sums, own = np.zeros((len(rows), table.shape[1]), table.dtype), np.zeros(rows.shape[1] + 1, np.uint64)
    for student in range(len(rows)):
        n_own = 0
        for place in range(rows.shape[1]):
            own[n_own] = rows[student, place]
            n_own += rows[student, place] >= 0
        for place in range(0, n_own - 3, 4):  # four at once halve the time
            a, b, c, d = own[place], own[place + 1], own[place + 2], own[place + 3]
            for node in range(table.shape[1]):
                sums[student, node] += table[a, node] + table[b, node] + table[c, node] + table[d, node]
        for place in range(n_own // 4 * 4, n_own):
            a = own[place]
            for node in range(table.shape[1]):
                sums[student, node] += table[a, node]
    return sums


@compiled
def _integrate(
    log_likelihoods: Floats, means: Floats, sds: Floats, nodes: Floats, rows: Ints, counts: Floats
) -> Floats:
    """Each student's posterior mean, sd and log sum over nodes. Adds their weights to `counts`, if it has rows."""
    moments, weights = np.empty((len(rows), 3)), np.empty(len(nodes))
    for student in range(len(rows)):
        peak, low, high, total, first, second = -np.inf, len(nodes), 0, 0.0, 0.0, 0.0
        for node in range(len(nodes)):
            weights[node] = log_likelihoods[student, node] - ((nodes[node] - means[student]) / sds[student]) ** 2 / 2
        for log_weight in weights:
            peak = log_weight if log_weight > peak else peak
        for node, ability in enumerate(nodes):
            # Only the nodes near a student's ability are worth the time.
            if weights[node] > peak - _OUT_OF_REACH:
                weight, low, high = math.exp(weights[node] - peak), min(low, node), node + 1
                weights[node] = weight
                total, first, second = total + weight, first + weight * ability, second + weight * ability**2
            else:
                weights[node] = 0.0
        moments[student] = first / total, max(second / total - (first / total) ** 2, 0) ** 0.5, peak + math.log(total)
        for place in range(rows.shape[1] if len(counts) else 0):
            row = np.uint64(max(rows[student, place], 0))
            for near in range(np.uint64(low), np.uint64(high if rows[student, place] >= 0 else low)):
                counts[row, near] += weights[near] / total
    return moments


@compiled
def _chances(
    max_points: Ints, slope: Floats, intercepts: Floats, guessing: Floats, first_rows: Ints, abilities: Floats
) -> Floats:
    table, odds = np.zeros((first_rows[-1], len(abilities)), np.float32), np.zeros(intercepts.shape[1] + 1)
    for item, most in enumerate(max_points):
        for node, ability in enumerate(abilities):
            odds[0], peak, total = 0.0, 0.0, 0.0
            for step in range(most):
                odds[step + 1] = odds[step] + slope[item] * ability + intercepts[item, step]
                peak = max(peak, odds[step + 1])
            for points in range(most + 1):
                odds[points] = math.exp(max(odds[points] - peak, _SMALLEST_LOG)) if odds[points] < peak else 1.0
                total += odds[points]
            for points in range(most + 1):
                chance = (1 - guessing[item]) * odds[points] / total + guessing[item] * (points == most)
                table[first_rows[item] + points, node] = chance
    return table


@compiled
def _scores(
    counts: Floats, table: Floats, guessing: Floats, first_rows: Ints, centres: Floats, nodes: Floats, most_points: int
) -> tuple[Floats, Floats]:
    width = FIRST_STEP + most_points
    gradient, information = np.zeros((len(centres), width)), np.zeros((len(centres), width, width))
    score, at_least = np.zeros(width), np.zeros(most_points + 2)
    for item, guess in enumerate(guessing):
        first, most = first_rows[item], first_rows[item + 1] - first_rows[item] - 1
        for node, ability in enumerate(nodes):
            students, at_least[most + 1] = 0.0, 0.0
            for points in range(most, -1, -1):
                students += counts[first + points, node]
                at_least[points] = at_least[points + 1] + table[first + points, node]
            if students < _NOBODY:
                continue
            known = (1 - guess / at_least[1]) / (1 - guess)  # the share of right answers that are no guess
            for points in range(most + 1):
                score[SLOPE], score[GUESSING] = 0.0, (points - at_least[1]) * guess / at_least[1]
                for step in range(most):
                    score[FIRST_STEP + step] = ((points > step) - at_least[step + 1]) * known
                    score[SLOPE] += score[FIRST_STEP + step] * (ability - centres[item])
                expected = students * table[first + points, node]
                for one in range(FIRST_STEP + most):
                    gradient[item, one] += counts[first + points, node] * score[one]
                    for other in range(FIRST_STEP + most):
                        information[item, one, other] += expected * score[one] * score[other]
    return gradient, information
