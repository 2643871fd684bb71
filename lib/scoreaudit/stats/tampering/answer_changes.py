"""The likelihood ratio of tampering to honest changes of mind, from each student's counts of changed answers.

Honest counts, of wrong-to-right changes and of all others, are negative multinomial: some students change more of
everything. Their means depend on the student's score, and on two heavy-tailed effects of the room: its rate of all
changes, and its lean towards wrong-to-right ones. Tampering adds wrong-to-right changes to a share of the sheets.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, gammaln, logit, logsumexp, xlogy

from scoreaudit.stats.arrays import Floats, Ints, chunks

TOUCHED_SHARES, ADDED_CHANGES = (0.2, 0.5, 0.9), (1.5, 3.0, 6.0)
LEAVES_ERASURES = 0.7  # answers can also be given out, or filled in on blank lines
SLIPPED_SHEETS = 0.005  # honest students who redo a stretch, as after skipping a line; so no one sheet counts for much
SLIPPED_MEANS = 8, 3
MOST_CHANGES, SCORE_GROUPS = 40, 5
RATES, LEANS = (nodes.ravel() for nodes in np.meshgrid(np.arange(-10, 11) / 4, np.arange(-3, 7) / 4))
TAIL_DEGREES = 5
SHAPES, RATE_SDS, LEAN_SDS = (0.25, 0.5, 1.0, 2.0, 4.0), np.geomspace(0.15, 1.2, 10), np.geomspace(0.1, 0.6, 6)
# A room with more honest changes counts as this many: it is several classes, and the nodes could not resolve its rate.
RESOLVED_CHANGES = 50
TAMPERED_SHARE, ROUNDS, HIGHEST_ORDINARY = 0.05, 3, 3.0


class Counts(NamedTuple):
    """Each field is (students,). Students are sorted by room."""

    wrong_to_right: Ints
    others: Floats  # NaN where only the first count is known
    score: Floats  # NaN where there is none
    room: Ints  # from 0, with no gaps


@dataclass(frozen=True)
class HonestChanges:
    score_edges: Floats  # (SCORE_GROUPS - 1,)
    means: Floats  # (2, groups): wrong to right, and others. Groups: by score, then again for those with one count
    shape: float  # of the gamma distribution of students' readiness to change
    rate_sd: float
    lean_sd: float

    def groups(self, counts: Counts) -> Ints:
        by_score = np.where(np.isnan(counts.score), SCORE_GROUPS // 2, np.searchsorted(self.score_edges, counts.score))
        return by_score + SCORE_GROUPS * np.isnan(counts.others)


def fit_honest_changes(counts: Counts) -> HonestChanges:
    """By EM, in which a room counts as far as it looks honest. It starts without the tenth that changed the most."""
    scores = counts.score[np.isfinite(counts.score)]
    edges = np.quantile(scores if len(scores) else [0.0], np.arange(1, SCORE_GROUPS) / SCORE_GROUPS)
    model = HonestChanges(edges, np.zeros((2, 0)), 1, 1, 1)
    room_means = np.bincount(counts.room, counts.wrong_to_right) / np.bincount(counts.room)
    is_honest = 1.0 * (room_means <= np.quantile(room_means, 0.9))
    spreads = list(product(RATE_SDS, LEAN_SDS))
    priors = np.exp([_log_prior(*spread) for spread in spreads]).T
    for _ in range(ROUNDS):
        model = replace(model, means=_means(counts, model.groups(counts), is_honest[counts.room]))
        tally, fits = _Tally(counts, model), []
        for shape in SHAPES:
            by_node = tally.by_room @ np.log(tally.seen(tally.honest_chances(shape)))
            peaks = by_node.max(axis=1, keepdims=True)
            fits.append(is_honest @ (np.log(np.exp(by_node - peaks) @ priors) + peaks))
        best_shape, best_spread = divmod(int(np.argmax(fits)), len(spreads))
        model = HonestChanges(edges, model.means, SHAPES[best_shape], *map(float, spreads[best_spread]))
        is_honest = expit(-change_scores(counts, model) - logit(TAMPERED_SHARE))
    return model


def change_scores(counts: Counts, model: HonestChanges) -> Floats:
    """The log likelihood ratio that changes were added to a room's sheets. Returns (rooms,)."""
    tally = _Tally(counts, model)
    honest, added = tally.honest_chances(model.shape), np.arange(tally.size[1])
    untouched = tally.seen(honest)
    poissons = [np.exp(added * np.log(mean) - mean - gammaln(added + 1)) for mean in ADDED_CHANGES]
    touched = [tally.seen(np.tril(chances[added[:, None] - added]) @ honest) for chances in poissons]
    mixed = [(1 - share) * untouched + share * each for share in TOUCHED_SHARES for each in touched]
    table, prior = np.log(np.hstack([untouched, *mixed])), _log_prior(model.rate_sd, model.lean_sd)
    scores = np.empty(tally.by_room.shape[0])
    for rooms in chunks(len(scores), 200):
        by_node = (tally.by_room[rooms] @ table).reshape(-1, 1 + len(mixed), len(prior)) + prior
        peaks = by_node.max(axis=2)
        fits = peaks + np.log(np.exp(np.maximum(by_node - peaks[:, :, None], -60), dtype=np.float32).sum(axis=2))
        scores[rooms] = logsumexp(fits[:, 1:], axis=1) - np.log(len(mixed)) - fits[:, 0]
    return scores


def added_changes(wrong_to_right: Ints, means: Floats, shape: float) -> tuple[Floats, Floats]:
    """Each count's likelihood ratio of a touched sheet, and the changes added if it was. means: the honest ones."""
    from scipy.stats import nbinom, poisson  # a third of a second to import, which few tests need

    added = np.arange(1, MOST_CHANGES + 1)
    priors = poisson.pmf(added, np.array(ADDED_CHANGES)[:, None]).mean(axis=0)
    counts, chance = np.minimum(wrong_to_right, MOST_CHANGES)[:, None], (shape / (shape + means))[:, None]
    terms = priors / priors.sum() * nbinom.pmf(counts - added, shape, chance) / nbinom.pmf(counts, shape, chance) + 1e-4
    return terms.sum(axis=1), terms @ added / terms.sum(axis=1) * (counts[:, 0] > 0)


def tampering_evidence(scores: Floats) -> Floats:
    """What changes add to the log likelihood ratio of tampering, which may leave no erasure. scores: (rooms,).

    A room whose score is NaN gets `usual_evidence`.
    """
    evidence = np.logaddexp(np.log1p(-LEAVES_ERASURES), np.log(LEAVES_ERASURES) + np.nan_to_num(scores))
    return np.where(np.isfinite(scores), evidence, usual_evidence(evidence[np.isfinite(scores)]))


def usual_evidence(evidence: Floats) -> float:
    """The log of the mean ratio of ordinary rooms. With it, a room that has none is as likely to reach a high total."""
    ordinary = evidence[evidence < HIGHEST_ORDINARY]
    return float(np.log(np.exp(ordinary).mean())) if len(ordinary) else 0.0


def state_rule(sums: Floats, sums_of_squares: Floats, sizes: Floats) -> tuple[float, Floats]:
    """All students' mean count, and each room's gap from it in standard errors. Each argument is (rooms,)."""
    mean = sums.sum() / sizes.sum()
    variance = (sums_of_squares.sum() - sizes.sum() * mean**2) / (sizes.sum() - 1)
    return float(mean), (sums / sizes - mean) * np.sqrt(sizes / (variance if variance > 0 else np.nan))


def _means(counts: Counts, groups: Ints, weights: Floats) -> Floats:
    """Each group's mean, drawn to the mean of all by the weight of ten students."""
    means = np.zeros((2, 2 * SCORE_GROUPS))
    for row, values in enumerate([counts.wrong_to_right, counts.others]):
        values, known = np.minimum(np.nan_to_num(values), MOST_CHANGES), weights * np.isfinite(values)
        overall = (values @ known + 1) / (known.sum() + 1)
        sums, sizes = (np.bincount(groups, each, 2 * SCORE_GROUPS) for each in (values * known, known))
        means[row] = (sums + 10 * overall) / (sizes + 10)
    means[1, SCORE_GROUPS:] = 0
    return means


def _log_prior(rate_sd: float, lean_sd: float) -> Floats:
    """Of each node. The effects are t distributed, and centred so that they multiply the means by about 1."""
    distances = sum(
        np.log1p((nodes / sd + sd / 2) ** 2 / TAIL_DEGREES) for nodes, sd in ((RATES, rate_sd), (LEANS, lean_sd))
    )
    logs = -(TAIL_DEGREES + 1) / 2 * np.asarray(distances)
    return logs - logsumexp(logs)


def _geometric(counts: Ints, mean: float) -> Floats:
    return (mean / (1 + mean)) ** counts / (1 + mean)


class _Tally:
    """Students with the same group and counts are alike, so a room is a sparse row of how many it has of each kind."""

    def __init__(self, counts: Counts, model: HonestChanges) -> None:
        groups = model.groups(counts)
        to_right, others = (np.minimum(np.nan_to_num(each), MOST_CHANGES).astype(int) for each in counts[:2])
        stride = others.max() + 1
        # A row is a group and a count of other changes; a column is a count of wrong-to-right ones.
        rows, row = np.unique(groups * stride + others, return_inverse=True)
        self.group, self.others = np.divmod(rows[:, None, None], stride)
        self.size, self.means = (len(rows), to_right.max() + 1), model.means
        self.kinds, kind = np.unique(row * self.size[1] + to_right, return_inverse=True)
        weight = np.minimum(RESOLVED_CHANGES / np.bincount(counts.room, model.means.sum(axis=0)[groups]), 1)
        self.by_room = csr_array((weight[counts.room], (counts.room, kind)))

    def honest_chances(self, shape: float) -> Floats:
        """Returns (rows, columns, nodes)."""
        to_right, others = np.arange(self.size[1])[:, None], self.others
        to_right_mean = self.means[0][self.group] * np.exp(RATES + LEANS)
        others_mean = self.means[1][self.group] * np.exp(RATES)
        total = shape + to_right + others
        ways = gammaln(total) - gammaln(shape) - gammaln(to_right + 1) - gammaln(others + 1) + shape * np.log(shape)
        odds = to_right * np.log(to_right_mean) + xlogy(others, others_mean)
        usual = np.exp(ways + odds - total * np.log(shape + to_right_mean + others_mean))
        slipped_others = np.where(self.group < SCORE_GROUPS, _geometric(others, SLIPPED_MEANS[1]), 1)
        slipped = _geometric(to_right, SLIPPED_MEANS[0]) * slipped_others
        return (1 - SLIPPED_SHEETS) * usual + SLIPPED_SHEETS * slipped

    def seen(self, chances: Floats) -> Floats:
        """Returns (kinds, nodes)."""
        return chances.reshape(-1, chances.shape[2])[self.kinds]
