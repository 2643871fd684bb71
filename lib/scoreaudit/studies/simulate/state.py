"""What a simulated state is like."""

import zlib
from collections.abc import Sequence
from typing import Annotated, Self, TypeVar

import numpy as np
from pydantic import Field, StringConstraints, ValidationError, model_validator

from scoreaudit.errors import InputError
from scoreaudit.settings.base import CommaSeparated, Section
from scoreaudit.studies.simulate.cheats import CHEATS
from scoreaudit.studies.simulate.kinds import ALL_CHEATS, ALL_UNUSUAL
from scoreaudit.studies.simulate.planting import SCENARIOS
from scoreaudit.studies.simulate.unusual import UNUSUAL

Chance = Annotated[float, Field(ge=0, le=1)]
Multiplier = Annotated[float, Field(ge=0, le=10)]
Subject = Annotated[str, StringConstraints(to_lower=True, pattern=r"^\w[\w ]*$")]
SCHOOLS_PER_BLOCK = 50


class Seeded(Section):
    seed: int = Field(0, ge=0)
    """The same seed and settings always give the same state."""
    schools: int = Field(200, ge=1, le=99_999)
    """Number of schools. Each has about 3 rooms and 80 students in a grade."""

    @property
    def n_blocks(self) -> int:
        """Blocks of schools are independent: students move within a block only."""
        return -(-self.schools // SCHOOLS_PER_BLOCK)

    def rng(self, *purpose: object) -> np.random.Generator:
        """A stream for each purpose, so that one switch leaves all other draws as they were."""
        return np.random.default_rng([self.seed, *(zlib.crc32(str(part).encode()) for part in purpose)])


AnyState = TypeVar("AnyState", bound=Seeded)


class State(Seeded):
    first_year: int = Field(2022, ge=1950, le=2070)
    """The first spring on file."""
    years: int = Field(3, ge=1, le=30)
    """Number of years."""
    grades: Annotated[tuple[Annotated[int, Field(ge=0, le=12)], ...], CommaSeparated, Field(min_length=1)] = (3, 4, 5)
    """Consecutive grades."""
    subjects: Annotated[tuple[Subject, ...], CommaSeparated, Field(min_length=1)] = ("math", "reading")
    """Subjects. In `reading` a topic is a passage; elsewhere topics are scattered over the test."""
    items: int = Field(44, ge=10, le=300)
    """Items on a test."""
    options: int = Field(4, ge=2, le=8)
    """Options of an item."""
    forms: int = Field(1, ge=1, le=26)
    """Forms of a test, dealt out within rooms. They hold the same items in different orders."""
    room_size: int = Field(26, ge=3, le=500)
    """Typical number of students in a room. Sizes vary by school and room, and a few rooms are far smaller."""
    rooms_per_grade: float = Field(3, ge=1, le=20)
    """Average number of rooms in a school's grade."""

    room_effects: Multiplier = 1
    """Multiplies the room-by-topic and room-by-item effects, each of sd 0.2 logits."""
    misconceptions: Multiplier = 1
    """Multiplies each room's leaning to particular wrong options, of sd 0.27 logits."""
    teacher_sd: float = Field(0.15, ge=0, le=2)
    """Spread of a teacher's effect in a year, in student standard deviations. Half of it fades each year."""
    good_teacher_share: Chance = 0.02
    """Share of the honest room-tests that have an outstanding teacher."""
    filled_ending_share: Chance = 0.005
    """Share of room-tests in which blank endings are filled in with one letter."""
    unusual_share: Chance = 0
    """Share of room-tests that are honest but unusual. Above 0, `accommodations` and `language` are given."""
    unusual_kinds: Annotated[tuple[str, ...], CommaSeparated, Field(min_length=1)] = tuple(UNUSUAL)
    """The kinds of unusual room, drawn with equal chances."""
    early_topic_share: Chance = 0
    """Share of districts that teach one topic of a test earlier than the others do."""

    cheating_share: Chance = 0.045
    """Share of room-tests that are tampered with."""
    scenarios: Annotated[tuple[str, ...], CommaSeparated, Field(min_length=1)] = tuple(SCENARIOS)
    """The kinds of tampering, drawn with equal chances."""
    leak_share: Chance = 0
    """Share of a test's rooms in which most students know the same leaked items."""
    persistence: Chance = 0.3
    """How much likelier a teacher is to cheat in a subject after cheating in it last year."""
    subject_link: Chance = 0.3
    """About how much likelier a teacher is to cheat in a subject when cheating in another."""
    policy_effect: float = Field(0, ge=-1, le=1)
    """Added to the chance of cheating in a school on probation. Half of the schools are, in the later years."""
    light_school_share: Chance = 0
    """Share of schools in which every room is touched lightly, every year."""
    copier_share: Annotated[float, Field(ge=0, le=0.5)] = 0.005
    """Share of students who copy 20% to 60% of a test from a classmate."""
    compromised_items: int = Field(0, ge=0)
    """Items of each test that have leaked, which the key marks."""
    preknowledge_share: Chance = 0.02
    """Share of students who have seen the leaked items."""

    several_marks: bool = False
    """Some cells hold several marks."""
    not_presented: bool = False
    """Some students are not given one passage."""
    first_answers: bool = False
    """Give the marks before any change."""
    seconds: bool = False
    """Give the seconds spent on each item."""
    retests: bool = False
    """Give the score that each student would get on a retest with no cheating."""

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if unknown := set(self.scenarios) - {*SCENARIOS, *ALL_CHEATS}:
            raise ValueError(f"scenarios: {min(unknown)} is not one of {', '.join([*SCENARIOS, *CHEATS])}")
        if unknown := set(self.unusual_kinds) - set(ALL_UNUSUAL):
            raise ValueError(f"unusual_kinds: {min(unknown)} is not one of {', '.join(UNUSUAL)}")
        if self.grades != tuple(range(self.grades[0], self.grades[-1] + 1)):
            raise ValueError("grades must be consecutive and rising, such as 3,4,5")
        if len(set(self.subjects)) < len(self.subjects):
            raise ValueError("subjects names a subject twice")
        if self.compromised_items >= self.items:
            raise ValueError("compromised_items must be fewer than items")
        return self

    @property
    def all_years(self) -> range:
        return range(self.first_year, self.first_year + self.years)

    def honest(self) -> Self:
        """The same students and teachers with nobody cheating. Whatever is unusual but honest stays."""
        shares = ["cheating_share", "policy_effect", "light_school_share", "leak_share"]
        shares += ["copier_share", "preknowledge_share"]
        return self.model_copy(update=dict.fromkeys(shares, 0.0))


def read_state(kind: type[AnyState], overrides: Sequence[str]) -> AnyState:
    """A state from KEY=VALUE texts."""
    pairs = (override.partition("=") for override in overrides)
    try:
        return kind.model_validate({key.strip(): value.strip() for key, _, value in pairs})
    except ValidationError as error:
        problem = error.errors()[0]
        cause = "there is no such setting" if problem["type"] == "extra_forbidden" else problem["msg"]
        what = ": ".join([*map(str, problem["loc"][:1]), cause.removeprefix("Value error, ")])
        raise InputError(f"simulate: {what}. docs/simulator.md lists the settings and their values.") from None
