"""Person fit with no item model: a student's answers against the order of the items' shares right.

A blank counts as wrong here, and an item that was not presented is left out.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from scoreaudit.stats.answers import NOT_PRESENTED, Answers
from scoreaudit.stats.arrays import Floats


@dataclass(frozen=True)
class SharesRight:
    by_item: Floats  # (items,)
    by_student: Floats  # (students,), sorted


class GuttmanFit(NamedTuple):
    """Each field is (students,); NaN where all answers are right, or none is."""

    errors: Floats
    normed_errors: Floats
    u3: Floats
    ht: Floats


def fit_shares_right(answers: Answers) -> SharesRight:
    presented = answers.options != NOT_PRESENTED
    right, seen = (np.bincount(answers.items[cells], minlength=answers.n_items) for cells in (answers.right, presented))
    by_student = answers.right.sum(axis=1) / np.maximum(presented.sum(axis=1), 1)
    return SharesRight(right / np.maximum(seen, 1), np.sort(by_student))


def guttman_fit(answers: Answers, shares: SharesRight) -> GuttmanFit:
    """Guttman errors, U3 (van der Flier 1982) and Ht (Sijtsma 1986), for students among those of `shares`."""
    easiness = np.where(answers.options != NOT_PRESENTED, shares.by_item[answers.items], -1)
    order = np.argsort(-easiness, axis=1, kind="stable")
    easiness, right = (np.take_along_axis(cells, order, axis=1) for cells in (easiness, answers.right))
    length, total = (easiness >= 0).sum(axis=1), right.sum(axis=1)
    is_mixed = np.where((total > 0) & (total < length), 1, np.nan)
    errors = (right * (~right).cumsum(axis=1)).sum(axis=1) * is_mixed

    rank, logits = np.arange(right.shape[1]), logit(np.where((easiness > 0) & (easiness < 1), easiness, 0.5))
    best, worst = ((logits * cells).sum(axis=1) for cells in (rank < total[:, None], rank >= (length - total)[:, None]))
    u3 = _ratio(best - (logits * right).sum(axis=1), best - worst) * is_mixed

    # Sums over all students need only the shares; the student's own term is then taken off.
    others, own = shares.by_student, _ratio(total, length) * is_mixed
    covariance = len(others) * _ratio(((right - own[:, None]) * np.maximum(easiness, 0)).sum(axis=1), length)
    below = np.searchsorted(others, own)
    most = np.append(0, others.cumsum())[below] + own * (len(others) - below - others.sum())
    ht = _ratio(covariance - own * (1 - own), most - own * (1 - own))
    return GuttmanFit(errors.astype(float), _ratio(errors, total * (length - total)), u3, ht)


def _ratio(above: np.ndarray, below: np.ndarray) -> Floats:
    return above / np.where(below > 1e-12, below, np.nan)
