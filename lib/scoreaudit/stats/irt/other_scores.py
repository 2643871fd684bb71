"""Students' other scores, gaps filled, as predictors of ability. Sex, race and poverty stay out of it."""

from dataclasses import dataclass

import numpy as np

from scoreaudit.stats.arrays import Bools, Floats, Ints, group_means

OUTLIER = 3.5  # standard deviations; a scale's lowest and highest scores often lie far out
MOST_VARIANCE_GROUPS = 6


@dataclass(frozen=True)
class OtherScores:
    centres: Floats  # (scores,)
    scales: Floats  # (scores,)
    covariance: Floats  # (scores, scores): within rooms, of the scaled scores

    def predictors(self, scores: Floats, room: Ints) -> tuple[Floats, Ints]:
        """Each student's scores beside their room's means, and a variance group: how many scores they have.

        The means matter because scores hold error: in a tracked room, classmates say something of a child's ability.
        scores: (students, scores), NaN where missing. room: (students,), from 0. Returns (students, 2 x scores).
        """
        means, deviations = _split_by_room(_scaled(scores, self.centres, self.scales), room)
        known = np.isfinite(deviations)
        patterns = known @ 2.0 ** np.arange(known.shape[1])
        incomplete = np.flatnonzero(~known.all(axis=1))
        for pattern in np.unique(patterns[incomplete]):
            rows = incomplete[patterns[incomplete] == pattern]
            has = known[rows[0]]
            weights = np.linalg.solve(self.covariance[np.ix_(has, has)], self.covariance[np.ix_(has, ~has)])
            deviations[np.ix_(rows, ~has)] = deviations[np.ix_(rows, has)] @ weights
        return np.hstack([deviations, means]), np.minimum(known.sum(axis=1), MOST_VARIANCE_GROUPS - 1)

    def lasting(self, scores: Floats, room: Ints, later: int, earlier: Bools) -> Floats:
        """What a later score says of a lasting gain g, in sds: its log ratio is g x the first row - g^2/2 x the second.

        later: that score's column. earlier: (scores,), those that foretell it. Returns (2, students); 0 if unknown.
        """
        deviations = _split_by_room(_scaled(scores, self.centres, self.scales), room)[1]
        weights = np.linalg.solve(self.covariance[np.ix_(earlier, earlier)], self.covariance[earlier, later])
        precision = 1 / (self.covariance[later, later] - weights @ self.covariance[earlier, later])
        residuals = deviations[:, later] - deviations[:, earlier] @ weights
        return precision * np.array([np.nan_to_num(residuals), np.isfinite(residuals)])


def fit_other_scores(scores: Floats, room: Ints) -> OtherScores:
    known = np.isfinite(scores)
    counts = np.maximum(known.sum(axis=0), 1)
    centres = np.nansum(scores, axis=0) / counts
    scales = np.sqrt(np.nansum((scores - centres) ** 2, axis=0) / counts) + 1e-9
    deviations = np.nan_to_num(_split_by_room(_scaled(scores, centres, scales), room)[1])
    pairwise = deviations.T @ deviations / np.maximum(known.T.astype(float) @ known, 1)
    # Each pair's covariance comes from other students, so together they need not be positive definite.
    values, vectors = np.linalg.eigh(pairwise)
    return OtherScores(centres, scales, vectors * np.maximum(values, 0.05) @ vectors.T)


def _scaled(scores: Floats, centres: Floats, scales: Floats) -> Floats:
    return np.clip((scores - centres) / scales, -OUTLIER, OUTLIER)


def _split_by_room(scaled: Floats, room: Ints) -> tuple[Floats, Floats]:
    means = np.zeros(scaled.shape)
    for column, values in enumerate(scaled.T):
        means[:, column] = np.nan_to_num(group_means(values, room, room.max() + 1))[room]
    return means, scaled - means
