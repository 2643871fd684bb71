"""A test's items and forms, which are the same in every block of schools."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from scoreaudit.stats.answers import LETTERS, NOT_PRESENTED
from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.studies.simulate.room import Exam
from scoreaudit.studies.simulate.state import State
from scoreaudit.warehouse.schema import TestId

ITEMS_PER_PASSAGE = 6
TOPICS = 6
SCALE_POINTS_PER_GRADE = 15
PASS_MARK = 0.5  # a share right


@dataclass(frozen=True)
class Booklet:
    """Arrays are by item, unless they say otherwise."""

    test: TestId
    key: Ints
    slope: Floats  # logits per standard deviation of ability
    difficulty: Floats
    guessing: Floats
    lure: Floats  # (wrong options, items): how attractive each is, in logits
    lure_slope: Floats  # (wrong options, items): how that changes with ability
    passage: Ints
    topic: Ints
    compromised: Bools
    log_seconds: Floats
    form_items: Ints  # (forms, places)

    def chance_right(self, ability: Floats, shift: Floats | float = 0.0) -> Floats:
        """The 3PL model, with `shift` logits added. ability: (students,). Returns (students, items)."""
        return self.guessing + (1 - self.guessing) * expit(self.slope * (ability[:, None] - self.difficulty) + shift)

    @property
    def points_per_sd(self) -> float:
        """Right answers gained by one standard deviation of ability, in the middle of the range."""
        return float(np.diff(self.chance_right(np.array([-1.0, 1.0])).sum(axis=1))[0] / 2)

    def scale_scores(self, options: Ints, key: Ints) -> Ints:
        """A vertical scale that rises with the share right, in larger steps at both ends."""
        share = (options == key).sum(axis=1) / (options != NOT_PRESENTED).sum(axis=1)
        middle = 150 + SCALE_POINTS_PER_GRADE * self.test.grade
        return np.rint(middle + 50 * np.log((share + 0.5) / (1.5 - share))).astype(np.int32)


def passages(n_items: int) -> Ints:
    return np.arange(n_items) * max(round(n_items / ITEMS_PER_PASSAGE), 1) // n_items


def make_booklet(state: State, test: TestId) -> Booklet:
    rng, n = state.rng("booklet", *test), state.items
    passage = passages(n)
    orders = [np.lexsort((rng.random(n), rng.permutation(n)[passage])) for _ in range(len(LETTERS))]
    return Booklet(
        test=test,
        key=rng.integers(state.options, size=n, dtype=np.int8),
        slope=rng.lognormal(np.log(1.5), 0.25, n),
        difficulty=np.linspace(-0.4, 0.4, n) + rng.normal(0.2, 0.85, n),  # later items tend to be harder
        guessing=rng.beta(12, 8, n) / state.options,
        lure=rng.normal(0, 0.55, (state.options - 1, n)),
        lure_slope=rng.normal(0, 0.3, (state.options - 1, n)),
        passage=passage,
        topic=passage if test.subject == "reading" else rng.permutation(n) % TOPICS,
        compromised=rng.permutation(n) < state.compromised_items,
        log_seconds=rng.normal(np.log(45), 0.35, n),
        form_items=np.array([np.arange(n), *orders[: state.forms - 1]]),
    )


def make_exam(state: State, booklet: Booklet) -> Exam:
    easiness = booklet.chance_right(ndtri(np.linspace(0.025, 0.975, 20))).mean(axis=0)
    lure = (booklet.key + 1 + booklet.lure.argmax(axis=0)) % state.options
    counts, rng = np.full(state.items, state.options), state.rng("exam", *booklet.test)
    return Exam(booklet.topic, booklet.passage, easiness, lure, counts, PASS_MARK, rng)


def all_tests(state: State) -> list[TestId]:
    return [TestId(year, grade, name) for year in state.all_years for grade in state.grades for name in state.subjects]


def item_rows(state: State) -> pd.DataFrame:
    """The keys, one row per test, form and position."""
    forms = [
        pd.DataFrame(
            {
                **booklet.test._asdict(),
                "form": LETTERS[form],
                "position": np.arange(state.items) + 1,
                "key": [LETTERS[option] for option in booklet.key[items]],
                "item_id": [f"i{item + 1:03d}" for item in items],
                "options": state.options,
                "topic": [f"topic {topic + 1}" for topic in booklet.topic[items]],
                "compromised": booklet.compromised[items],
            }
        )
        for booklet in (make_booklet(state, test) for test in all_tests(state))
        for form, items in enumerate(booklet.form_items)
    ]
    rows = pd.concat(forms, ignore_index=True)
    return rows if state.forms > 1 else rows.drop(columns="form")


def key_strings(items: pd.DataFrame) -> pd.DataFrame:
    """The keys, one row per test and form."""
    by = [name for name in ("year", "grade", "subject", "form") if name in items]
    return items.groupby(by, sort=False).key.agg("".join).reset_index()
