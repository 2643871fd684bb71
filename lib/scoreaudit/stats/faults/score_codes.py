"""Numbers among the scores that stand for no score."""

import re

import numpy as np

from scoreaudit.stats.arrays import Floats

FEWEST_SCORES = 20
CODE_GAP, ANY_GAP = 2.0, 8.0  # standard deviations between a number and the nearest real score
_USUAL_CODE = re.compile(r"0|-1|-?9+|-?9+[5-8]|-?8{2,}|-?7{2,}")


def score_codes(scores: Floats) -> Floats:
    """Those that lie far beyond all others, or somewhat beyond them if they are usual codes, such as 999."""
    values, counts = np.unique(scores[np.isfinite(scores)], return_counts=True)
    is_usual = np.array([bool(_USUAL_CODE.fullmatch(f"{value:.15g}")) for value in values], bool)
    others = np.repeat(values[~is_usual], counts[~is_usual])
    if len(others) < FEWEST_SCORES:
        return values[:0]
    low, middle, high = np.quantile(others, [0.1, 0.5, 0.9])
    sd = (high - low) / 2.56 or np.inf
    is_code, needed = np.zeros(len(values), bool), np.where(is_usual, CODE_GAP, ANY_GAP) * sd
    for outwards in (np.flatnonzero(values >= middle), np.flatnonzero(values <= middle)[::-1]):
        is_beyond = np.abs(np.diff(values[outwards])) > needed[outwards[1:]]
        is_code[outwards[1:]] = np.logical_or.accumulate(is_beyond)
    # Many different numbers out there are scores on another scale, and no codes.
    return values[is_code] if is_code.sum() <= len(values) / 10 + 3 else values[is_code & is_usual]
