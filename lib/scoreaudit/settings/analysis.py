"""Settings of the paper's measures, the tampering score and the copying indices."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from scoreaudit.settings.base import CommaSeparated, Section, Share


class PaperSettings(Section):
    subjects: Annotated[tuple[str, ...], CommaSeparated] = ("math", "maths", "mathematics", "reading", "ela")
    """A student in the sample has scores in these subjects, where they are on file, and in the test's own."""
    adjacent_years: Literal["both", "prior", "none"] = "both"
    """The years, where they are on file, in which a student in the sample has those scores."""
    min_students: int = Field(10, ge=2)
    """Fewest such students in a room of the sample."""
    max_students: int = Field(40, ge=2)
    """Most such students in a room of the sample; no limit where the unit is a school's grade."""
    covariates: Annotated[tuple[str, ...], CommaSeparated] = ("sex", "race", "free_lunch")
    """Categories that the item model uses beside the scores."""
    mask_filled_endings: bool = True
    """Leave filled-in endings out of the measures."""

    @model_validator(mode="after")
    def _sizes_are_in_order(self) -> Self:
        if self.min_students > self.max_students:
            raise ValueError("min_students is above max_students")
        return self


class TamperingSettings(Section):
    false_discovery_rate: Share = 0.05
    """Expected share of a test's flagged rooms that are honest."""
    min_students: int = Field(5, ge=3)
    """A room with fewer students who answered is not analysed."""
    min_rooms: int = Field(30, ge=20)
    """A test with fewer rooms cannot be calibrated, so none of its rooms is judged."""


class CopyingSettings(Section):
    within: Literal["room", "school"] = "room"
    """Which students are paired."""
    keep: Literal["notable", "all"] = "notable"
    """Store the pairs worth a look, or every ordered pair."""
    false_discovery_rate: Share = 0.05
    """Expected share of a test's flagged pairs that are honest."""
    s2_reading: Literal["text", "copydetect"] = "text"
    """S2 as the article's prose has it, or as R's CopyDetect computes it."""
