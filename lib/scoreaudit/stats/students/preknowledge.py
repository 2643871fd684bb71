"""One p-value from how much better, and how much faster, a student did on the items that leaked."""

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri, stdtr

from scoreaudit.stats.arrays import Floats

TAIL_DEGREES = 100  # real students tire, hurry and skip topics, so the far tail is heavier than the normal one


def joint_tail(answers_root: Floats, times_root: Floats) -> Floats:
    """The tail of the summed squares of two independent z-scores, where above 0 (Sinharay & Johnson 2020).

    Where `times_root` is NaN, the normal tail of the other.
    """
    total = np.maximum(answers_root, 0) ** 2 + np.maximum(times_root, 0) ** 2
    both = np.where(total > 0, chdtrc(1, total) / 2 + chdtrc(2, total) / 4, 1)
    return np.where(np.isnan(times_root), ndtr(-answers_root), both)


def on_empirical_null(roots: Floats) -> Floats:
    """Roots as z-scores among the test's students, whom passages and teaching spread more than the model allows.

    The median and upper quartile are little moved by a few who cheat. The null is never narrower than the model's.
    """
    if np.isnan(roots).all():
        return roots
    median, quartile = np.nanquantile(roots, [0.5, 0.75])
    scaled = (roots - max(median, 0)) / max((quartile - median) / ndtri(0.75), 1)
    return -np.sign(scaled) * ndtri(stdtr(TAIL_DEGREES, -np.abs(scaled)))
