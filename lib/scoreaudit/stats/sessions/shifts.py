"""A group's likelihood over two shifts: of its ability here, and the gap from here to elsewhere.

Both have heavy tails, so that a good class and a good day are part of the null.
"""

from dataclasses import dataclass

import numpy as np

from scoreaudit.stats.arrays import Floats, Ints, group_means
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.sessions.likelihoods import ABILITIES, HONEST, NODES, RATES, SPACING, Curves, Seats, likelihoods
from scoreaudit.stats.tampering.room_shifts import TAIL_DEGREES

STEPS = 11  # of each shift
ABLER, ABLER_BY = len(RATES), 4  # a further state of a student, who is honest and abler by so many nodes
ODD_STUDENT = 0.004  # so many honest students look helped, as after copying; so no one student counts for much
RESOLVED_STUDENTS = 100  # a larger group counts as this many: it is several rooms, which share no one shift
LARGEST_RATIO = 1e4  # to the power of 64, it fits in a float


@dataclass(frozen=True)
class Spreads:
    """In standard deviations of ability."""

    room: float  # of what a group's students share on the whole test
    day: float  # of what they share in one group alone
    own_day: float  # of the gap between one student's ability here and elsewhere

    def log_prior(self, shifts: Floats, gaps: Floats) -> Floats:
        """Of each step, with its width. Each argument is (groups, STEPS). Returns (groups, gaps, shifts)."""
        variance = self.room**2 + self.day**2
        fades = self.day**2 / variance  # the share of a shift that is not there elsewhere
        area = np.log(np.ptp(shifts, axis=1) * np.ptp(gaps, axis=1))[:, None, None]
        shifts, gaps = shifts[:, None], gaps[:, :, None]
        return area + _log_t(shifts, variance) + _log_t(gaps + fades * shifts, self.day**2 * (2 - fades))


class Shifted:
    """A *way* is a student's state here and elsewhere: a row of RATES, or ABLER."""

    def __init__(self, seats: Seats, curves: Curves, spreads: Spreads) -> None:
        self.seats, self.sizes = seats, np.diff(seats.bounds)
        self.group = np.repeat(np.arange(len(self.sizes)), self.sizes)
        self.here, elsewhere = (
            with_abler(likelihoods(seats, cells, curves)) for cells in (seats.is_here, ~seats.is_here)
        )
        self.elsewhere = (elsewhere.reshape(-1, NODES) @ blur(spreads.own_day)).reshape(elsewhere.shape)
        self.has_elsewhere = np.bincount(self.group, ((seats.points >= 0) & ~seats.is_here).any(axis=1)) > 0
        shared = spreads.room**2 + spreads.day**2
        self._sd = np.sqrt(np.maximum(seats.prior_sd**2 - shared, np.maximum(0.4 * seats.prior_sd**2, 0.3**2)))
        self._tempered = np.minimum(RESOLVED_STUDENTS / self.sizes, 1)
        (shift, width), (other, _) = (self._usual(each[:, HONEST], shared) for each in (self.here, self.elsewhere))
        self.shifts = _steps(shift, width)
        self.gaps = _steps((other - shift) * self.has_elsewhere, 1.5 * np.minimum(width, spreads.day))
        expected = group_means(seats.prior_mean, self.group, len(self.sizes))
        # As other tests and other answers tell it or, with neither, as these do.
        self.achievement = expected + np.where(self.has_elsewhere, other, shift * (expected == 0))

    def log_likelihoods(self, here: Ints, elsewhere: Ints, odd: Ints, shares: Floats) -> Floats:
        """If a share of each group is in each way, up to a constant. Returns (groups, ways, shares, gaps, shifts).

        here, elsewhere: (ways,), of which the first is honest. odd: an odd student's ways. shares: (groups, shares).
        """
        known = self.here, self.elsewhere, self.seats.prior_mean.astype(float), self._sd, self.seats.bounds
        logs = _over_shifts(*known, self.shifts, self.gaps, shares, here, elsewhere, odd)
        return logs.reshape(*logs.shape[:3], STEPS, STEPS) * self._tempered[:, None, None, None, None]

    def joint(self, here: Ints | int, elsewhere: Ints | int, gap: Ints, shift: Ints) -> Floats:
        """The chance of each student's answers and ability, at their group's steps. Returns (rows, NODES)."""
        rows, group = np.arange(len(self.group)), self.group
        nodes = np.clip(np.arange(NODES) + self.gaps[group, gap[group], None] / SPACING, 0, NODES - 1.001)
        states, below = self.elsewhere[rows, elsewhere], nodes.astype(int)
        lower, upper = (np.take_along_axis(states, below + step, axis=1) for step in (0, 1))
        prior = _normal(self.seats.prior_mean + self.shifts[group, shift[group]], self._sd)
        return prior * self.here[rows, here] * (lower + (nodes - below) * (upper - lower))

    def _usual(self, likelihood: Floats, variance: float) -> tuple[Floats, Floats]:
        """Roughly, each honest group's shift and its standard error."""
        weights = _normal(self.seats.prior_mean, self._sd) * likelihood
        mean, square = (weights @ ABILITIES**power / weights.sum(axis=1) for power in (1, 2))
        terms = mean - self.seats.prior_mean, np.clip(1 - (square - mean**2) / self._sd**2, 0.05, 1)
        score, information = (np.bincount(self.group, term / self._sd**2) * self._tempered for term in terms)
        return score / (information + 1 / variance), (information + 1 / variance) ** -0.5


def blur(sd: float) -> Floats:
    """From one day's ability to another's. A tenth of students differ far more. Returns (NODES, NODES)."""
    usual, wide = (_normal(ABILITIES, np.full(NODES, each)) for each in (sd, 2.5 * sd))
    return np.maximum(0.9 * usual / usual.sum(axis=0) + 0.1 * wide / wide.sum(axis=0), 1e-15).astype(np.float32)


def with_abler(states: Floats) -> Floats:
    return np.hstack([states, states[:, [HONEST]].take(np.arange(NODES) + ABLER_BY, axis=2, mode="clip")])


def _log_t(values: Floats, variance: float) -> Floats:
    return -(TAIL_DEGREES + 1) / 2 * np.log1p(values**2 / (variance * (TAIL_DEGREES - 2))) - np.log(variance) / 2


def _normal(mean: Floats, sd: Floats) -> Floats:
    """At each node, but for a constant. Returns (rows, NODES)."""
    return np.exp(-np.minimum(((ABILITIES - mean[:, None]) / sd[:, None]) ** 2 / 2, 60))


def _steps(usual: Floats, width: Floats) -> Floats:
    """From 0, about where help would leave it, to the honest estimate, and well beyond both."""
    return np.linspace(np.minimum(usual, 0) - 3 * width - 0.05, np.maximum(usual, 0) + 3 * width + 0.05, STEPS, axis=1)


@compiled
def _over_shifts(
    here: Floats, elsewhere: Floats, mean: Floats, sd: Floats, bounds: Ints, shifts: Floats, gaps: Floats,
    shares: Floats, here_states: Ints, other_states: Ints, odd_ways: Ints,
) -> Floats:  # fmt: skip
    n_ways, n_shares, size = len(here_states), shares.shape[1], STEPS * STEPS
    logs, products = np.zeros((len(shifts), n_ways, n_shares, size)), np.ones((n_ways, n_shares, size))
    joint, prior = np.zeros((n_ways * STEPS, NODES), np.float32), np.zeros((NODES, STEPS), np.float32)
    moved, chances = (
        np.zeros((elsewhere.shape[1], STEPS, NODES), np.float32),
        np.zeros((n_ways * STEPS, STEPS), np.float32),
    )
    padded = np.zeros(3 * NODES + 1, np.float32)
    by_way, log_honest = chances.reshape(n_ways, size), np.zeros(size)
    for group in range(len(shifts)):
        for row in range(bounds[group], bounds[group + 1]):
            _at_gaps(elsewhere[row], gaps[group], padded, moved)
            for way in range(n_ways):
                own, other = here[row, here_states[way]], moved[other_states[way]]
                for gap in range(STEPS):
                    for node in range(NODES):
                        joint[way * STEPS + gap, node] = own[node] * other[gap, node]
            _fill_normals(mean[row], shifts[group], sd[row], prior)
            np.dot(joint, prior, chances)
            _multiply(by_way, odd_ways, shares[group], products, log_honest)
            if (row - bounds[group]) % 64 == 63 or row == bounds[group + 1] - 1:
                _add_logs(products, log_honest, logs[group])
    return logs


@compiled
def _at_gaps(states: Floats, gaps: Floats, padded: Floats, moved: Floats) -> None:
    for state in range(len(states)):
        for node in range(NODES):
            padded[node], padded[NODES + node] = states[state, 0], states[state, node]
            padded[2 * NODES + 1 + node] = padded[2 * NODES] = states[state, NODES - 1]
        for gap in range(STEPS):
            nodes = min(max(gaps[gap] / SPACING + NODES, 0), 2 * NODES)
            part, own = np.float32(nodes % 1), padded[int(nodes) :]
            for node in range(NODES):
                moved[state, gap, node] = own[node] + part * (own[node + 1] - own[node])


@compiled
def _fill_normals(mean: float, shifts: Floats, sd: float, out: Floats) -> None:
    """Each value follows from the last by two products, which is far quicker than an exponential."""
    step = SPACING / sd
    bend = np.exp(-(step**2))
    for index in range(STEPS):
        start = max((ABILITIES[0] - mean - shifts[index]) / sd, -35)
        value, factor = np.exp(-(start**2) / 2), np.exp(-step * (start + step / 2))
        for node in range(NODES):
            out[node, index] = max(value, 1e-8)
            value, factor = value * factor, factor * bend


@compiled
def _multiply(chances: Floats, odd_ways: Ints, shares: Floats, products: Floats, log_honest: Floats) -> None:
    """Take one student into the group's ratios. chances: (ways, gaps and shifts)."""
    honest = chances[0]
    for way in odd_ways:
        for at in range(len(honest)):
            honest[at] += np.float32(ODD_STUDENT) * chances[way, at]
    for at in range(len(honest)):
        log_honest[at] += np.log(honest[at])
    for way in range(1, len(chances)):
        for at in range(len(honest)):
            chances[way, at] = min(chances[way, at] / honest[at], np.float32(LARGEST_RATIO))
        for index in range(len(shares)):
            share = shares[index]
            for at in range(len(honest)):
                products[way, index, at] *= 1 - share + share * chances[way, at]


@compiled
def _add_logs(products: Floats, log_honest: Floats, logs: Floats) -> None:
    for way in range(len(products)):
        for index in range(products.shape[1]):
            for at in range(len(log_honest)):
                logs[way, index, at] += log_honest[at] + np.log(products[way, index, at])
                products[way, index, at] = 1
    for at in range(len(log_honest)):
        log_honest[at] = 0
