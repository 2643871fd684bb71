"""The items of an online test: as they are, as the vendor believes them to be, and as responses to them are written."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.special import softmax

from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.studies.simulate.online.state import OnlineState

TYPES = np.array(["choice", "multi_select", "two_part", "typed", "rubric"])
CHOICE, MULTI_SELECT, TWO_PART, TYPED, RUBRIC = range(5)
TOPICS, MOST_POINTS, COMMON_MISTAKES = 4, 4, 3
NODES = np.linspace(-5, 5, 51)
VENDOR_MEAN, VENDOR_SD = 0.4, 1.3


def blueprint(n: int) -> tuple[Ints, Ints, Ints]:
    """The type, topic and content quota of n items. A sixth, with a third of the points, are not multiple choice."""
    slot = np.arange(n)
    others = np.array([RUBRIC, MULTI_SELECT, TYPED, TYPED, TWO_PART, RUBRIC])
    kind = np.where(slot % 6 == 5, others[slot // 6 % 6], CHOICE)
    topic = np.where(kind == CHOICE, slot - slot // 6, slot // 6 + slot // 36) % TOPICS
    return kind, topic, np.where(kind == CHOICE, topic, TOPICS - 1 + kind)


@dataclass(frozen=True)
class Parameters:
    """The 3PL is partial credit with one step, and guessing."""

    a: Floats
    c: Floats
    steps: Floats  # (items, MOST_POINTS); infinite past the item's last

    def chances(self, items: Ints, ability: Floats) -> Floats:
        """Of each number of points, along a new last axis."""
        rises = (self.a[items, None] * (ability[..., None] - self.steps[items])).cumsum(axis=-1)
        guessing = self.c[items, None]
        skilled = softmax(np.insert(rises, 0, 0, axis=-1), axis=-1)
        return np.asarray((1 - guessing) * skilled + guessing * (np.arange(MOST_POINTS + 1) == 1))


class Bank:
    """Arrays are by item. A response is its points and a *variant*, which tells apart those that earn the same."""

    def __init__(self, state: OnlineState, subject: str) -> None:
        self.state, self.subject = state, subject
        n, rng = state.bank if state.adaptive else state.items, state.rng("bank", subject)
        self.kind, self.topic, self.quota = blueprint(n)
        self.ids = np.array([f"{subject[:1]}{number:05}" for number in rng.permutation(n) + 1])
        is_choice = self.kind == CHOICE
        self.most = np.select([is_choice, self.kind == RUBRIC], [1, rng.integers(3, 5, n)], 2)
        step = np.arange(MOST_POINTS)
        steps = rng.normal(0, 1.2 if state.adaptive else 0.8, (n, 1)) + rng.normal(0, 0.25, (n, MOST_POINTS))
        steps = np.where(step < self.most[:, None], steps + 0.6 * (step - (self.most[:, None] - 1) / 2), np.inf)
        a, c = rng.lognormal(np.where(is_choice, 0.25, -0.2), 0.28), is_choice * rng.beta(9, 41, n)
        self.drift = (rng.random(n) < state.drifted_share) * rng.choice([-1, -1, 1], n) * rng.uniform(0.5, 1, n)
        self.true = Parameters(a, c, steps + self.drift[:, None])
        self.vendor = Parameters(
            a * rng.lognormal(0, 0.07, n), c * rng.lognormal(0, 0.12, n), steps + rng.normal(0, 0.08, steps.shape)
        )
        self.lure, self.lure_slope = rng.normal(0, 0.7, (n, COMMON_MISTAKES)), rng.normal(0, 0.3, (n, COMMON_MISTAKES))
        self.log_seconds = np.array([3.8, 4.0, 4.2, 4.3, 5.0])[self.kind] + rng.normal(0, 0.3, n)
        self.letters = rng.permuted(np.tile(list("ABCD"), (n, 1)), axis=1).tolist()  # the right one first
        self.number = rng.integers(10, 400, n) / 2

        chances = self.vendor.chances(np.arange(n)[:, None], NODES).transpose(0, 2, 1) + 1e-12
        self.log_chances = np.log(chances).astype(np.float32)  # (items, points, nodes)
        information = (np.gradient(chances, axis=2) ** 2 / chances).sum(axis=1)
        self.quota_sizes = np.bincount(self.quota)
        self.quota_starts = self.quota_sizes.cumsum() - self.quota_sizes
        self.best_first = np.array([np.lexsort((-at_node, self.quota)) for at_node in information.T])

    def response(self, item: int, points: int, variant: int) -> str | None:
        kind, letters, short = self.kind[item], self.letters[item], int(self.most[item] - points)
        if kind == CHOICE:
            return str(letters[1 + variant if short else 0])
        if kind == TYPED:
            return f"{self.number[item] + (0, 0.1 * (1 + variant), 1 + variant)[short]:g}"
        if kind == MULTI_SELECT:
            ticked = [[[0, 1]] * 3, [[0], [1], [0, 1, 2]], [[2, 3], [0, 2], [1, 3]]][short][variant]
            return ",".join(sorted(letters[option] for option in ticked))
        if kind == TWO_PART:
            first, second = [(0, 0), (0, 1 + variant), (1 + variant, 3 - variant)][short]
            return f"{letters[first]},{'EFGH'['ABCD'.index(letters[second])]}"
        return None  # an essay's text is not delivered

    def rows(self) -> pd.DataFrame:
        """The keys, in the default layout."""
        state, n, is_choice = self.state, len(self.ids), self.kind == CHOICE
        keys = [self.response(item, most, 0) for item, most in enumerate(self.most)]
        rows = pd.DataFrame(
            {"year": state.year, "grade": state.grade, "subject": self.subject, "item_id": self.ids, "key": keys}
        ).assign(max_points=self.most, topic=[f"topic {topic + 1}" for topic in self.topic])
        if not state.adaptive:
            rows = rows.assign(position=np.arange(n) + 1, part=parts_of_places(state) + 1)
            rows["status"] = np.where(is_choice, "scored", "constructed")
        if state.vendor_parameters:
            steps = VENDOR_MEAN + VENDOR_SD * self.vendor.steps
            rows["a"] = (self.vendor.a / VENDOR_SD).round(4)
            rows["b"], rows["c"] = np.where(is_choice, [steps[:, 0], self.vendor.c], np.nan).round(4)
            written = [" ".join(f"{step:.4f}" for step in own if np.isfinite(step)) for own in steps]
            rows["steps"] = pd.Series(written).mask(is_choice)
        return rows

    def truth(self) -> pd.DataFrame:
        known = self.rows()[["year", "grade", "subject", "item_id"]]
        return known.assign(type=TYPES[self.kind], drift=(VENDOR_SD * self.drift).round(3) + 0.0)


def parts_of_places(state: OnlineState) -> Ints:
    return np.arange(state.items) * state.parts // state.items


@lru_cache(maxsize=4)
def bank_of(state: OnlineState, subject: str) -> Bank:
    return Bank(state, subject)
