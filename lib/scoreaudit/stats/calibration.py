"""P-values for rooms' tampering scores, from the bulk of the same test's rooms."""

import numpy as np
from scipy.stats import false_discovery_control

from scoreaudit.stats.arrays import Floats, Ints


def room_p_values(scores: Floats, sizes: Floats, achievement: Floats) -> Floats:
    above = (len(scores) - np.searchsorted(np.sort(scores), scores)) / len(scores)
    anchor = np.quantile(scores, 0.85)
    return np.where(scores > anchor, 0.15 * np.exp(np.minimum(anchor - scores, 0)), above)


PAIR_SCORE_EDGES = np.arange(-200, 401) / 10


def count_pair_scores(scores: Floats) -> Ints:
    """How many fall between each of PAIR_SCORE_EDGES and the next; the ends take all beyond them."""
    bins = np.clip((scores - np.float32(PAIR_SCORE_EDGES[0])) * 10, 0, len(PAIR_SCORE_EDGES) - 1).astype(np.intp)
    return np.bincount(bins, minlength=len(PAIR_SCORE_EDGES))


def pair_p_values(scores: Floats, counts: Ints) -> Floats:
    above = np.cumsum(counts[::-1])[::-1] / counts.sum()
    anchor = np.flatnonzero(above >= 0.01)[-1]
    tail = above[anchor] * np.exp(np.minimum(PAIR_SCORE_EDGES[anchor] - scores, 0))
    return np.where(scores > PAIR_SCORE_EDGES[anchor], tail, np.interp(scores, PAIR_SCORE_EDGES, above))


def q_values(p_values: Floats, n_tested: int) -> Floats:
    """Benjamini-Hochberg q-values of the smallest p-values among `n_tested`. NaN stays NaN."""
    q, known = np.full(len(p_values), np.nan), np.isfinite(p_values)
    if known.any():
        q[known] = false_discovery_control(np.minimum(p_values[known] * n_tested / known.sum(), 1))
    return q
