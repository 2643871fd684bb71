"""Wrong answers put right at random, other ones on each sheet. See hypotheses.py for the terms."""

import numpy as np
from scipy.special import comb

from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.stats.tampering.chosen import MOST_FIXES, Rules, choose
from scoreaudit.stats.tampering.hypotheses import Found, Rooms, ways_to_fix

COUNTS = np.arange(MOST_FIXES + 1)


class RandomFixes:
    def __init__(self, rooms: Rooms, node_weights: Floats) -> None:
        """node_weights: (students, NODES), the null's posterior of ability."""
        self.rooms, self.n_wrong = rooms, (~rooms.could_be_key).sum(axis=1)
        choices = comb(np.arange(self.n_wrong.max() + 1)[:, None] + COUNTS, COUNTS)
        # The ratios if just so many were put right: (students, COUNTS, NODES), and then over the nodes.
        self.by_count = ways_to_fix(rooms, rooms.answers.right, MOST_FIXES) / choices[self.n_wrong, :, None]
        self.usual = np.einsum("skn,sn->sk", self.by_count, node_weights)
        self.cells = rooms.answers.right.astype(np.float32)

    def for_anyone(self, chances: Floats) -> Found:
        """chances: of each of COUNTS. With no wrong answer left, there may have been fewer to fix."""
        return self._found(0.0, np.where(self.n_wrong[:, None] == 0, chances[::-1].cumsum()[::-1], chances), None)

    def for_chosen(self, rules: Rules, level: Ints) -> Found:
        who = choose(rules, level, self.usual, self.rooms.bounds)
        return self._found(who.breadth, who.treatments, who.untouched)

    def _found(self, breadth: Floats | float, chances: Floats, untouched: Floats | None) -> Found:
        posterior = chances * self.usual
        fixes = posterior @ COUNTS / np.maximum(posterior.sum(axis=1), 1e-300)
        ratios = np.einsum("skn,sk->sn", self.by_count, chances)
        return Found(breadth, ratios, self.cells, self.rooms.keyed, np.maximum(fixes, 1e-3), untouched)
