"""Settings of the detectors for answer changes, gains, person fit, preknowledge and timing."""

import re
from typing import Literal

from pydantic import Field, FiniteFloat, field_validator

from scoreaudit.settings.base import Section, Share


class StudentTableSettings(Section):
    keep: Literal["notable", "all"] = "notable"
    """Store the students worth a look, or everybody."""


class ChangesSettings(StudentTableSettings):
    standard_errors: FiniteFloat = Field(default=4, gt=0)
    """Where the states' rule, which sets no status, draws its line."""


class GainsSettings(Section):
    min_students: int = Field(default=5, ge=2)
    """A group with fewer students gets no p-value."""
    cut_scores: dict[str, FiniteFloat] = Field(default_factory=dict)
    """The lowest passing scale score (or number right), by `subject`, `subject:grade` or `subject:grade:year`."""
    cut_band: float = Field(default=0.25, gt=0, le=1)
    """How near to the cut a score counts as near, in standard deviations of the test's scores."""

    @field_validator("cut_scores")
    @classmethod
    def _tests_are_named(cls, cuts: dict[str, float]) -> dict[str, float]:
        named = {}
        for name, cut in cuts.items():
            if not re.fullmatch(r"[^:]+(:\s*\d{1,2}\s*(:\s*\d{4}\s*)?)?", name):
                raise ValueError(f"{name} is not a subject, subject:grade or subject:grade:year, such as math:4:2024")
            subject, *numbers = name.split(":")
            named[":".join([subject.strip().lower(), *(str(int(number)) for number in numbers)])] = cut
        return named


class PreknowledgeSettings(StudentTableSettings):
    false_discovery_rate: Share = 0.05
    """Expected share of a test's flagged students who are honest."""


class TimingSettings(StudentTableSettings):
    rapid_share: Share = 0.1
    """An answer is rapid if it took less than this share of the item's mean time."""
    rapid_seconds: FiniteFloat | None = Field(default=None, gt=0)
    """One threshold for all items, in place of `rapid_share`."""


class GroupSettings(Section):
    false_discovery_rate: Share = 0.05
    """Expected share of flagged schools, of districts, and of teachers that are honest."""
    teacher_ids: Literal["within_school", "statewide"] = "within_school"
    """Whether the same `teacher_id` in two schools may be two people, or is one."""


class SignalSettings(Section):
    changes: ChangesSettings = ChangesSettings()
    gains: GainsSettings = GainsSettings()
    person_fit: StudentTableSettings = StudentTableSettings()
    preknowledge: PreknowledgeSettings = PreknowledgeSettings()
    timing: TimingSettings = TimingSettings()
    groups: GroupSettings = GroupSettings()
