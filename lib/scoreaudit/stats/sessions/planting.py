"""Standard coaching, planted in a test's own groups."""

import numpy as np

from scoreaudit.stats.arrays import Ints
from scoreaudit.stats.sessions.likelihoods import Seats

RATES, SHARES = (0.15, 0.7), (0.25, 1.0)  # of answers put right, and of students; drawn for each group


def coached(seats: Seats, max_points: Ints, rng: np.random.Generator) -> Seats:
    sizes = np.diff(seats.bounds)
    rate, share = (np.repeat(rng.uniform(*limits, len(sizes)), sizes) for limits in (RATES, SHARES))
    is_raised = rng.random(seats.points.shape) < (rate * (rng.random(len(rate)) < share))[:, None]
    is_raised &= seats.is_here & (seats.points >= 0)
    return seats._replace(points=np.where(is_raised, max_points[seats.items], seats.points).astype(np.int8))
