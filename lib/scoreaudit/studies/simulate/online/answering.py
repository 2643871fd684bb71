"""Serve each student's items one by one, and answer them: honestly, with help, or from a neighbour's screen."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import softmax

from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.studies.simulate.online.bank import (
    CHOICE,
    COMMON_MISTAKES,
    NODES,
    RUBRIC,
    TOPICS,
    TYPED,
    Bank,
    blueprint,
    parts_of_places,
)
from scoreaudit.studies.simulate.online.conduct import AFTERWARDS, Conduct
from scoreaudit.studies.simulate.online.schools import Timetable

ROOM_EFFECT_SD, MISCONCEPTION_SD = 0.2, 0.4  # logits
SESSION_SD, STUDENT_DAY_SD = 0.1, 0.2
GIVES_UP, RECONSIDERS, RARE_MISTAKES = 0.04, 0.06, 150
EXPOSURE = 0.12  # the mean rank by information of the item served, as a share of its quota's items
LOTS = 100_003  # classes' effects on items are looked up in a table this long, since classes x bank is too large


def _heavy_tailed(rng: Generator, n: int) -> Floats:
    return rng.standard_t(4, n) / np.sqrt(2)


def _pick(chances: Floats, lot: Floats) -> Ints:
    return np.asarray((chances.cumsum(axis=-1)[..., :-1] < lot[..., None]).sum(axis=-1))


class Answering:
    """Cells are (students, places). Every lot is drawn beforehand, so cheating changes nobody else's answers."""

    def __init__(
        self, bank: Bank, students: pd.DataFrame, timetable: Timetable, conduct: Conduct, rng: Generator
    ) -> None:
        state, self.bank, self.conduct = bank.state, bank, conduct
        self.room, self.part = students.room.to_numpy(), parts_of_places(state)
        self.session = timetable.session[:, self.part]
        shape, n, n_rooms, n_sessions = self.session.shape, len(students), self.room[-1] + 1, len(timetable.sessions)

        in_subject = students.ability.to_numpy() + rng.normal(0, 0.2, n)
        self.last_score = np.where(rng.random(n) < 0.07, np.nan, in_subject + rng.normal(0, 0.4, n))
        ability = in_subject + rng.normal(0, 0.28, n) + state.teacher_sd * _heavy_tailed(rng, n_rooms)[self.room]
        school = pd.factorize(students.school_id)[0]
        ability += (students.accommodations == "scribe").to_numpy() * rng.normal(0.1, 0.15, school[-1] + 1)[school]
        days = SESSION_SD * _heavy_tailed(rng, n_sessions)[self.session]
        days += rng.normal(0, STUDENT_DAY_SD, (n, state.parts))[:, self.part]
        self.ability = ability[:, None] + state.day_effects * days

        self.by_topic = state.room_effects * rng.normal(0, ROOM_EFFECT_SD, (n_rooms, TOPICS))
        self.room_lot = rng.integers(1, LOTS, (2, n_rooms))
        self.by_item = state.room_effects * rng.normal(0, ROOM_EFFECT_SD, LOTS)
        self.leaning = rng.normal(0, MISCONCEPTION_SD, (LOTS, COMMON_MISTAKES))
        self.taught_mistake = np.where(rng.random(LOTS) < 0.05, rng.integers(RARE_MISTAKES, size=LOTS), -1)

        weariness = GIVES_UP * rng.lognormal(-0.3, 0.8, n_sessions)[timetable.session] * np.exp(-0.5 * ability)[:, None]
        stops = np.where(rng.random(weariness.shape) < weariness, rng.uniform(0.1, 0.9, weariness.shape), 1)
        self.gave_up = np.arange(state.items) * state.parts / state.items % 1 >= stops[:, self.part]
        self.reviewing = rng.lognormal(-0.1, 0.5, (n_rooms, 1))[self.room] * rng.gamma(2, 0.5, (n, 1))
        self.reconsidered = (rng.random(shape) < RECONSIDERS * self.reviewing) & ~self.gave_up
        self.quota = blueprint(state.items)[2][np.argsort(self.part + rng.random(shape), axis=1)]
        self.rank_lot, self.help_lot, self.copy_lot = rng.exponential(EXPOSURE, shape), *rng.random((2, *shape))
        self.answer_lots = rng.random((2, 4, *shape))

        self.items, self.points, self.variant, self.first_points, self.first_variant = np.full((5, *shape), -1)
        self.gained, self.copied_from = np.zeros(shape, int), np.full(shape, -1)  # the second is the source's place
        self._answer_all()

    def scores(self) -> Floats:
        """The vendor's estimate of ability."""
        log_posterior = sum(self.bank.log_chances[cells] for cells in zip(self.items.T, self.points.T, strict=True))
        return np.asarray(softmax(log_posterior - NODES**2 / 8, axis=1) @ NODES)

    def _answer_all(self) -> None:
        """Copiers go last, when their sources' answers are known; and those to be matched in points go before them."""
        scenario, rate = self.conduct.scenario[self.session], self.conduct.rate[:, self.part]
        is_later, on_open, on_choice = (
            np.isin(scenario, AFTERWARDS),
            scenario == "open_items",
            scenario == "choice_items",
        )
        rates = np.stack([rate * ~on_open, rate * ~on_open * ~on_choice, rate * ~on_choice]) * ~is_later
        rates = rates[[0, 1, 1, 2, 2]]  # by type of item
        turn = np.where(self.conduct.source >= 0, 2, on_choice.any(axis=1))
        if not (turn == 0).any():
            turn[turn == 1] = 0
        self._serve(np.flatnonzero(turn == 0), rates)
        items, points = self.items[turn == 0], (self.points - self.gained)[turn == 0]
        missed = np.bincount(self.bank.kind[items].ravel(), (self.bank.most[items] - points).ravel(), RUBRIC + 1)
        rates[CHOICE, on_choice] *= missed[TYPED:].sum() / max(missed[CHOICE], 1)
        for later in (1, 2):
            self._serve(np.flatnonzero(turn == later), rates)
        self._put_right(*np.nonzero(self.help_lot < rate * is_later))

    def _serve(self, who: Ints, rates: Floats) -> None:
        log_posterior = np.tile(-(NODES**2) / 2, (len(who), 1)).astype(np.float32)
        for place in range(self.items.shape[1] if len(who) else 0):
            item = self._choose(who, place, log_posterior) if self.bank.state.adaptive else np.full(len(who), place)
            self.items[who, place] = item
            final = self._attempt(who, place, 0)
            self.points[who, place], self.variant[who, place] = final
            self.first_points[who, place], self.first_variant[who, place] = final
            again = who[self.reconsidered[who, place]]
            self.first_points[again, place], self.first_variant[again, place] = self._attempt(again, place, 1)
            self._copy(who[self.conduct.source[who] >= 0], place)
            helped = who[self.help_lot[who, place] < rates[self.bank.kind[item], who, place]]
            self._put_right(helped, np.full(len(helped), place))
            log_posterior += self.bank.log_chances[item, self.points[who, place]]

    def _choose(self, who: Ints, place: int, log_posterior: Floats) -> Ints:
        """Among the quota's most informative items at the running estimate, one that the student has not met."""
        bank, quota = self.bank, self.quota[who, place]
        node = np.rint(softmax(log_posterior, axis=1) @ np.arange(len(NODES))).astype(int)
        start, size = bank.quota_starts[quota], bank.quota_sizes[quota]
        rank, item = (self.rank_lot[who, place] * size).astype(int), np.empty(len(who), int)
        unserved = np.arange(len(who))
        while len(unserved):
            item[unserved] = bank.best_first[node[unserved], start[unserved] + rank[unserved] % size[unserved]]
            unserved = unserved[(self.items[who[unserved], :place] == item[unserved, None]).any(axis=1)]
            rank[unserved] += 1
        return item

    def _attempt(self, who: Ints, place: int, attempt: int) -> tuple[Ints, Ints]:
        """Points and variant. Attempt 1 is a hasty first answer, which the student then thinks better of."""
        bank, item, room = self.bank, self.items[who, place], self.room[who]
        for_points, for_variant, for_rarity, for_number = self.answer_lots[attempt][:, who, place]
        own = (self.room_lot[0, room] + self.room_lot[1, room] * item) % LOTS
        logits = self.by_topic[room, bank.topic[item]] + self.by_item[own] - 1.2 * attempt
        ability, guesses = self.ability[who, place], self.gave_up[who, place]
        points = _pick(bank.true.chances(item, ability + logits / bank.true.a[item]), for_points)
        points = np.where(guesses, (for_points < 0.25) & (bank.kind[item] < TYPED), points)
        appeal = bank.lure[item] + bank.lure_slope[item] * ability[:, None] + self.leaning[own]
        variant = _pick(softmax(appeal * ~guesses[:, None], axis=1), for_variant)
        is_number = (bank.kind[item] == TYPED) & (points == 0)
        rare = COMMON_MISTAKES + (RARE_MISTAKES * for_number**2).astype(int)
        variant = np.where(is_number & ((for_rarity < 0.45) | guesses), rare, variant)
        variant = np.where(
            is_number & (self.taught_mistake[own] >= 0) & (for_rarity > 0.6), self.taught_mistake[own], variant
        )
        return points, variant * ((points < bank.most[item]) & (bank.kind[item] != RUBRIC))

    def _copy(self, copiers: Ints, place: int) -> None:
        """Only an item that both meet in the same session can be copied, and not an essay."""
        source, item = self.conduct.source[copiers], self.items[copiers, place]
        is_same = (self.items[source] == item[:, None]) & (self.session[source] == self.session[copiers, place, None])
        copies = is_same.any(axis=1) & (self.bank.kind[item] != RUBRIC)
        copies &= self.copy_lot[copiers, place] < self.conduct.copy_rate[copiers]
        own, theirs = (copiers[copies], place), (source[copies], is_same[copies].argmax(axis=1))
        self.copied_from[own] = theirs[1]
        self.gained[own] = self.points[theirs] - self.points[own]
        self.points[own] = self.first_points[own] = self.points[theirs]
        self.variant[own] = self.first_variant[own] = self.variant[theirs]

    def _put_right(self, who: Ints, place: Ints) -> None:
        most = self.bank.most[self.items[who, place]]
        is_short = (self.points[who, place] < most) & (self.copied_from[who, place] < 0)
        cells, most = (who[is_short], place[is_short]), most[is_short]
        self.gained[cells] = most - self.points[cells]
        shown = self.conduct.shown[self.session[cells]]
        self.first_points[cells] = np.where(shown, self.points[cells], most)
        self.first_variant[cells] = shown * self.variant[cells]
        self.points[cells], self.variant[cells] = most, 0

    @property
    def helped(self) -> Bools:
        return (self.gained > 0) & (self.copied_from < 0)

    @property
    def changed(self) -> Bools:
        return np.asarray((self.first_points != self.points) | (self.first_variant != self.variant))
