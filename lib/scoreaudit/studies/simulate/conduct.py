"""Which teachers cheat, and how; and which rooms are honest but unusual."""

import numpy as np
import pandas as pd

from scoreaudit.studies.simulate.kinds import EARLY_TOPIC, KINDS, SHARED_LEAK
from scoreaudit.studies.simulate.people import People

HONEST, GOOD_TEACHER, LIGHT_SCHOOL = "honest", "good_teacher", "light_school"
FOLLOWS_SCHOOL = 0.4


class Conduct:
    """A teacher cheats in a subject when a uniform draw, the scruple, is below the chance of cheating.

    The draw may be last year's, or shared with other subjects and teachers. It stays uniform, so the chance is exact,
    and P(cheats | cheated last year) - P(cheats | did not) is exactly `persistence`.
    """

    def __init__(self, people: People) -> None:
        self.people, self.state = people, people.state
        self.rng = self.state.rng("conduct", people.block)
        self.listed_for_probation = self.rng.random(len(people.schools)) < 0.5
        self.light_school = self.rng.random(len(people.schools)) < self.state.light_school_share
        self.scruple = np.zeros((len(people.rooms), len(self.state.subjects)))

    def on_probation(self) -> np.ndarray:
        """Returns (schools,)."""
        return self.listed_for_probation & (self.people.year >= self.state.first_year + self.state.years // 2)

    def policies(self) -> pd.DataFrame:
        return self.people.schools[["school_id"]].assign(year=self.people.year, probation=self.on_probation() * 1)

    def draw_year(self) -> np.ndarray:
        """What happens in each room this year. Returns scenario names, (rooms, subjects)."""
        state, rng, rooms, shape = self.state, self.rng, self.people.rooms, self.scruple.shape
        school = rooms.school.to_numpy()
        of_school = rng.random(len(self.people.schools))[school]
        of_teacher = np.where(rng.random(len(rooms)) < FOLLOWS_SCHOOL, of_school, rng.random(len(rooms)))
        fresh = np.where(rng.random(shape) < np.sqrt(state.subject_link), of_teacher[:, None], rng.random(shape))
        kept = (rng.random(shape) < state.persistence) & ~rooms.new_teacher.to_numpy()[:, None]
        self.scruple = np.where(kept, self.scruple, fresh)[rooms.first_row]
        chance = state.cheating_share + state.policy_effect * self.on_probation()[school]
        tampering = np.array(state.scenarios)[(rng.random(shape) * len(state.scenarios)).astype(int)]
        good = rng.random(shape) < state.good_teacher_share
        cases = [self.scruple < chance[:, None], self.light_school[school, None], good]
        scenarios = np.select(cases, [tampering, LIGHT_SCHOOL, GOOD_TEACHER], HONEST).astype(object)
        if state.leak_share or state.early_topic_share or state.unusual_share:
            for subject, of_subject in zip(state.subjects, scenarios.T, strict=True):
                for grade in state.grades:
                    rows = np.flatnonzero(rooms.grade == grade)
                    of_subject[rows] = self._with_kinds(of_subject[rows], rows, grade, subject)
        return scenarios

    def _with_kinds(self, scenarios: np.ndarray, rows: np.ndarray, grade: int, subject: str) -> np.ndarray:
        """Give some of one test's ordinary rooms a leak, an early topic or something unusual."""
        state, people = self.state, self.people
        rng = state.rng("kinds of room", people.block, people.year, grade, subject)
        districts, names = pd.factorize(people.schools.district_id)
        early = (rng.random(len(names)) < state.early_topic_share)[districts[people.rooms.school.to_numpy()[rows]]]
        achievement = pd.Series(people.ability(subject)).groupby(people.students.room).mean().reindex(rows)
        ranks = achievement.rank(pct=True).to_numpy()
        # Rounding at random keeps the shares exact on average, and close in each test.
        n_leaks, n_unusual = (
            int(share * len(rows) + rng.random()) for share in (state.leak_share, state.unusual_share)
        )
        scenarios[rng.permutation(np.flatnonzero(scenarios == HONEST))[:n_leaks]] = SHARED_LEAK
        scenarios[early & (scenarios == HONEST)] = EARLY_TOPIC
        for name in rng.choice(state.unusual_kinds, min(n_unusual, (scenarios == HONEST).sum())).tolist():
            scenarios[KINDS[name].pick_room(ranks, np.flatnonzero(scenarios == HONEST), rng)] = name
        return scenarios
