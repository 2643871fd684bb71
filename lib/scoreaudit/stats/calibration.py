"""P-values for rooms' tampering scores, from the bulk of the same test's rooms."""

import numpy as np

from scoreaudit.stats.arrays import Floats


def room_p_values(scores: Floats, sizes: Floats, achievement: Floats) -> Floats:
    above = (len(scores) - np.searchsorted(np.sort(scores), scores)) / len(scores)
    anchor = np.quantile(scores, 0.85)
    return np.where(scores > anchor, 0.15 * np.exp(np.minimum(anchor - scores, 0)), above)
