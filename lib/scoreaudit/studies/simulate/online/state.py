"""What a simulated online state is like."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from scoreaudit.settings.base import CommaSeparated
from scoreaudit.studies.simulate.state import Chance, Multiplier, Seeded, Subject


class OnlineState(Seeded):
    year: int = Field(2025, ge=1971, le=2070)
    """The spring of the test."""
    grade: int = Field(5, ge=1, le=12)
    """The grade that sits it."""
    subjects: Annotated[tuple[Subject, ...], CommaSeparated, Field(min_length=1)] = ("math",)
    """Subjects. Students and staff are the same in all."""
    adaptive: bool = True
    """Choose each student's items from a bank. Otherwise all get one form."""
    bank: int = Field(600, le=20_000)
    """Items in the bank: at least three times `items`."""
    items: int = Field(36, ge=12, le=120)
    """Items that a student meets."""
    parts: int = Field(2, ge=1, le=4)
    """Sessions in which a student takes the test."""
    room_size: int = Field(26, ge=5, le=500)
    """Typical number of students in a class."""

    room_effects: Multiplier = 1
    """Multiplies the class-by-topic and class-by-item effects, each of sd 0.2 logits."""
    day_effects: Multiplier = 1
    """Multiplies the differences between days: sd 0.1 for a whole session, and 0.2 for each student."""
    teacher_sd: float = Field(0.15, ge=0, le=2)
    """Spread of teachers' effects, which have heavy tails, in student standard deviations."""
    drifted_share: Chance = 0.02
    """Share of items that have become easier or harder since the vendor's calibration."""

    coached_share: Chance = 0.02
    """Share of regular sessions that are coached on items of every type."""
    open_items_share: Chance = 0.002
    """Share that are coached on rubric and typed items alone."""
    choice_items_share: Chance = 0.002
    """Share that gain the same points on multiple choice alone."""
    after_hours_share: Chance = 0.002
    """Share whose answers are put right that evening."""
    reopened_share: Chance = 0.002
    """Share whose tests are reopened on a later day, and answers put right."""
    in_step_share: Chance = 0.002
    """Share that are coached while the proctor sets the pace."""
    bunched_share: Chance = 0.002
    """Share whose answers are put right in a few minutes at the end."""
    cheating_part: int = Field(0, ge=0)
    """The only part whose sessions the seven shares above apply to, from 1; 0 for all."""
    proctor_share: Chance = 0.003
    """Share of proctors who coach all their sessions."""
    scribe_share: Chance = 0.05
    """Share of scribes who help all their children."""
    class_share: Chance = 0.003
    """Share of classes that are helped in every part."""
    copier_share: Annotated[float, Field(ge=0, le=0.3)] = 0.003
    """Share of students who copy from a neighbour."""
    shown_share: Chance = 0.8
    """Share of coached sessions in which the help comes after a first answer, and so shows as changes."""

    history: bool = True
    """Give last year's scores."""
    vendor_parameters: bool = True
    """Give the vendor's item parameters."""
    first_answers: bool = True
    """Give the responses and points before any change."""
    times: bool = True
    """Give `seconds`, `visits` and `answered_at`."""
    strings: bool = False
    """Give a fixed form as a row per student, with no times."""

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.adaptive and self.bank < 3 * self.items:
            raise ValueError("bank must be at least three times items")
        if self.adaptive and self.strings:
            raise ValueError("strings needs adaptive=false")
        if self.cheating_part > self.parts:
            raise ValueError("cheating_part must be at most parts")
        if sum(self.session_shares.values()) > 1:
            raise ValueError(f"the shares of {', '.join(self.session_shares)} add up to more than 1")
        if len(set(self.subjects)) < len(self.subjects):
            raise ValueError("subjects names a subject twice")
        return self

    @property
    def session_shares(self) -> dict[str, float]:
        names = "coached", "open_items", "choice_items", "after_hours", "reopened", "in_step", "bunched"
        return {name: getattr(self, f"{name}_share") for name in names}

    def honest(self, **planted: float) -> Self:
        """The same people, with no cheating but that named, as in `honest(coached_share=0.03)`."""
        shares = (f"{name}_share" for name in (*self.session_shares, "proctor", "scribe", "class", "copier"))
        return self.model_validate(self.model_dump() | dict.fromkeys(shares, 0.0) | planted)
