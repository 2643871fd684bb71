"""Predict a student's score from earlier ones."""

from dataclasses import dataclass

import numpy as np

from scoreaudit.stats.arrays import Floats, Ints, group_means
from scoreaudit.stats.irt.other_scores import OUTLIER


@dataclass(frozen=True)
class EarlierScores:
    """Puts earlier scores on one scale. The first is the main one; a gap in another is filled in from it."""

    centres: Floats  # (scores,)
    scales: Floats  # (scores,)
    on_main: Floats  # (scores,): each one's slope on the main score

    def predictors(self, earlier: Floats, room: Ints) -> Floats:
        """The scores, a cubic in the main one, and the rooms' means, which undo much of the error in a child's own.

        earlier: (students, scores), with the first known. room: (students,), from 0.
        """
        scaled = np.clip((earlier - self.centres) / self.scales, -OUTLIER, OUTLIER)
        main = scaled[:, :1]
        filled = np.where(np.isnan(scaled), main * self.on_main, scaled)
        means = [group_means(column, room, room.max(initial=0) + 1)[room] for column in filled.T]
        return np.column_stack([np.ones(len(room)), filled, main**2, main * main**2, *means])


@dataclass(frozen=True)
class ScorePrediction:
    earlier_scores: EarlierScores
    coefficients: Floats

    def predict(self, earlier: Floats, room: Ints) -> Floats:
        return self.earlier_scores.predictors(earlier, room) @ self.coefficients


def fit_score_prediction(scores: Floats, earlier: Floats, room: Ints) -> ScorePrediction:
    """By least squares. scores: (students,), all known. Each earlier score must be known for some of them."""
    centres, scales = np.nanmean(earlier, axis=0), np.nanstd(earlier, axis=0) + 1e-9
    scaled = (earlier - centres) / scales
    earlier_scores = EarlierScores(centres, scales, np.clip(np.nanmean(scaled * scaled[:, :1], axis=0), -1, 1))
    predictors = earlier_scores.predictors(earlier, room)
    coefficients = np.linalg.lstsq(predictors.T @ predictors, predictors.T @ scores, rcond=1e-12)[0]
    return ScorePrediction(earlier_scores, coefficients)


def stabilised_share(count: Floats, total: Floats) -> tuple[Floats, Floats]:
    """A binomial share on a scale where its variance, also returned, depends on the total alone (Anscombe 1948)."""
    return np.arcsin(np.sqrt((count + 0.375) / (total + 0.75))), 1 / (4 * total + 2)
