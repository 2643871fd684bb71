"""What a detector is given: a whole test, or a bundle of its whole schools."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from scoreaudit.sheets.forms import Forms
from scoreaudit.sheets.met import read_met
from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Bools, Floats, Ints, chunks, group_bounds, group_means
from scoreaudit.stats.met import Met
from scoreaudit.stats.students.patterned_marks import filled_in_endings
from scoreaudit.warehouse.schema import ROOM, TestId

STUDENTS_AT_ONCE = 25_000
AT_FAULT = "there is a fault in the data: "
NEEDS_A_FORM = "the method needs a fixed form, and does not apply to a test from a bank"
NO_ACCOMMODATION = {
    *("", "none", "n", "no", "0", "00", "0.0", "f", "false", "n/a", "na", "null", "nan", ".", "-", "--"),
    *("no accommodation", "no accommodations", "not applicable"),
}


@dataclass(frozen=True)
class Sheet:
    """`students` is sorted by school, room and student, and indexed from 0.

    It has the columns of `responses`; `score`, this test's comparable score; `school` and `room`, numbers that rise
    down the rows; `fault`, null unless the student's answers were left out; and a column for each other score on file,
    named like `prior:math`, `now:reading` or `next:math`.
    """

    test: TestId
    students: pd.DataFrame
    forms: Forms

    def __len__(self) -> int:
        return len(self.students)

    def take(self, rows: Ints | Bools | slice) -> "Sheet":
        return Sheet(self.test, self.students.iloc[rows].reset_index(drop=True), self.forms)

    def in_chunks(self) -> Iterator["Sheet"]:
        return map(self.take, chunks(len(self), STUDENTS_AT_ONCE))

    @cached_property
    def form(self) -> Ints:
        return self.forms.numbers(self.students.form)

    @cached_property
    def letters(self) -> Ints:
        """The answers in the letters of each student's own form. Returns (students, places)."""
        return self.forms.letters(self.students.answers, self.form)

    @cached_property
    def answers(self) -> Answers:
        """One row per student; all NOT_PRESENTED for one who has only a score."""
        return self.forms.answers(self.letters, self.form)

    @cached_property
    def answered(self) -> Bools:
        """Who marked at least one option."""
        return self.letters.max(axis=1, initial=-1) >= 0

    @property
    def met(self) -> Met:
        """Items of every type, from a form or a bank."""
        return self._met_and_sessions[0]

    @property
    def sessions(self) -> pd.DataFrame:
        """`school_id`, `session_id` and `proctor_id`, one row per session."""
        return self._met_and_sessions[1]

    @cached_property
    def _met_and_sessions(self) -> tuple[Met, pd.DataFrame]:
        return read_met(self.students, self.forms, self.form)

    @cached_property
    def took_part(self) -> Bools:
        """Who answered at least one item, of any type."""
        return self.answered if len(self.forms.bank) == len(self.forms.items) else self.met.answered.any(axis=1)

    @cached_property
    def accommodated(self) -> Bools:
        """Who has the code of at least one accommodation."""
        number, lists = pd.factorize(self.students.accommodations)
        codes = [{code.strip() for code in re.split(r"[;,|\[\]]", text.lower())} for text in lists]
        return np.array([*(bool(own - NO_ACCOMMODATION) for own in codes), False])[number]

    @cached_property
    def language(self) -> pd.Series:
        """Each student's language, whatever its case or padding; empty where none is given."""
        number, spellings = pd.factorize(self.students.language)
        return pd.Series(np.array([*(" ".join(text.casefold().split()) for text in spellings), ""], object)[number])

    @property
    def why_no_answers(self) -> str:
        causes = self.students.fault.dropna()
        if self.forms.is_bank and self.students.met.notna().any():
            return NEEDS_A_FORM
        return AT_FAULT + causes.mode().iloc[0] if len(causes) else "the test has scores only"

    @cached_property
    def filled_endings(self) -> Bools:
        """The cells of filled-in endings. Returns (students, places)."""
        if not self.forms.knows_options:
            return np.zeros(self.letters.shape, bool)
        return filled_in_endings(self.letters, self.answers.right, self.room_bounds)

    @property
    def has_filled_ending(self) -> Bools:
        return np.asarray(self.filled_endings.any(axis=1))

    @cached_property
    def room_bounds(self) -> Ints:
        """The row at which each room starts, and then the number of rows."""
        return group_bounds(self.students.room.to_numpy())

    @cached_property
    def room(self) -> Ints:
        """Each student's row in `rooms`."""
        return np.repeat(np.arange(len(self.room_bounds) - 1), np.diff(self.room_bounds))

    @cached_property
    def rooms(self) -> pd.DataFrame:
        """`school_id` and `classroom_id`, one row per room."""
        return self.students[ROOM].iloc[self.room_bounds[:-1]].reset_index(drop=True)

    @cached_property
    def lots(self) -> Ints:
        """A number for each student that looks random, and follows from the answers alone: ids must decide nothing."""
        marks = self.letters.view(np.uint8)
        if not marks.shape[1] and len(self.forms.bank):
            if len(self) > STUDENTS_AT_ONCE:  # a whole test's `met` would be held only for this
                return np.concatenate([part.lots for part in self.in_chunks()])
            marks = ((self.met.items + 1) * 16 + self.met.points + 1).view(np.uint32)
        weights = np.random.default_rng(0).integers(2**32, size=marks.shape[1], dtype=np.uint32)
        return pd.util.hash_array(np.einsum("sp,p->s", marks, weights))

    @cached_property
    def drawn_order(self) -> Ints:
        """The rows, with whole rooms and each room's students in the order of their lots."""
        return np.lexsort((self.lots, self.room, np.add.reduceat(self.lots, self.room_bounds[:-1])[self.room]))

    def room_sums(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.room_bounds[:-1], dtype=np.result_type(values, np.int32))

    def room_means(self, values: Floats | pd.Series) -> Floats:
        """Over the students whose value is known."""
        return group_means(np.asarray(values, float), self.room, len(self.rooms))

    @property
    def other_scores(self) -> list[str]:
        return [name for name in self.students if name.startswith(("prior:", "now:", "next:"))]

    def own_subject(self, when: str) -> Floats:
        """Scores in this subject in the `prior` or `next` year; NaN where there is none."""
        name = f"{when}:{self.test.subject}"
        return self.students[name].to_numpy(float) if name in self.students else np.full(len(self), np.nan)
