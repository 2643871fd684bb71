"""A room's sheets as arrays, with what the stored model expected of them. This runs in Spark's workers."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from scoreaudit.detectors.ability import ABILITY, abilities, considered_answers
from scoreaudit.detectors.answer_changes import find_changes
from scoreaudit.detectors.base import CannotFit, Work
from scoreaudit.detectors.credit import CREDIT
from scoreaudit.report.delivery import Delivery, delivery_of
from scoreaudit.settings import Settings
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.answers import NOT_PRESENTED
from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.copying.similarity import chances_by_place

MODELS = (ABILITY.name, CREDIT.name)
RoomInTest = tuple[str, str]
EMPTY_CELL: dict[str, float] = {
    "items": -1,
    "options": NOT_PRESENTED,
    "letters": NOT_PRESENTED,
    "right": False,
    "filled_in": False,
    "changed": False,
    "right_chances": np.nan,
    "given_chances": np.nan,
}
_BY_STUDENT = ("student_ids", "forms", "timed", "scores", *EMPTY_CELL)


@dataclass(frozen=True)
class RoomEvidence:
    """A column is a position in the student's own string. This holds ids and the key, so no page is given it."""

    student_ids: np.ndarray  # (students,)
    forms: np.ndarray  # (students,)
    timed: Bools  # (students,): whose seconds are on file
    scores: Floats  # (students, 3): last year, this year and next, in this subject
    items: Ints  # (students, positions): -1 where the position holds no scored item
    options: Ints  # (students, positions): coded as in `Answers`, so alike on every form
    letters: Ints  # (students, positions): as printed on the student's form
    right: Bools  # (students, positions)
    filled_in: Bools  # (students, positions): filled-in endings and repeating patterns
    changed: Bools  # (students, positions): a first mark was given up, and the answer is now right
    right_chances: Floats  # (students, positions): of a right answer; NaN without a model
    given_chances: Floats  # (students, positions): of the answer given; NaN without a model
    knows_options: bool
    on_paper: bool  # as far as can be told: the answers came as strings, with no times
    delivery: Delivery | None

    def take(self, students: Ints | Bools) -> Self:
        taken = {name: getattr(self, name)[students] for name in _BY_STUDENT}
        return replace(self, delivery=self.delivery and self.delivery.take(students), **taken)

    def followed_by(self, others: Sequence[Self]) -> Self:
        """With more students of the same test and school."""
        joined = {name: np.concatenate([getattr(part, name) for part in (self, *others)]) for name in _BY_STUDENT}
        delivered = [part.delivery for part in (self, *others) if part.delivery]
        return replace(self, delivery=self.delivery and Delivery.joined(delivered), **joined)  # type: ignore[arg-type]

    @property
    def answered(self) -> Bools:
        return self.options.max(axis=1, initial=NOT_PRESENTED) >= 0


def gather_evidence(
    sheet: Sheet, models: Mapping[str, Any], wanted: Mapping[RoomInTest, Collection[str] | None]
) -> Iterator[tuple[RoomInTest, RoomEvidence]]:
    """sheet: a test or a bundle of it. wanted: by school and room, some students' ids, or None for all."""
    is_wanted = np.array([room in wanted for room in _room_names(sheet)])
    if not is_wanted.any():
        return
    sheet = sheet.take(is_wanted[sheet.room])  # whole rooms, since a student's ability draws on their classmates'
    everyone = _evidence(Work(sheet, Settings(), {**dict.fromkeys(MODELS, CannotFit("no model is stored")), **models}))
    for number, room in enumerate(_room_names(sheet)):
        rows = np.arange(*sheet.room_bounds[number : number + 2])
        if (students := wanted[room]) is not None:
            rows = rows[np.isin(everyone.student_ids[rows], list(students))]
        yield room, everyone.take(rows)


def _room_names(sheet: Sheet) -> list[RoomInTest]:
    return list(zip(sheet.rooms.school_id, sheet.rooms.classroom_id, strict=True))


def _evidence(work: Work) -> RoomEvidence:
    sheet, answers = work.sheet, work.sheet.answers

    def by_position(by_place: np.ndarray, fill: float) -> np.ndarray:
        # Places past the end of a shorter form have position 0, which is then cut off.
        spread = np.full((len(sheet), sheet.forms.width + 1), fill, by_place.dtype)
        np.put_along_axis(spread, sheet.forms.positions[sheet.form], by_place, axis=1)
        return spread[:, 1:]

    right_chances, given_chances = _chances(work)
    changed = np.zeros_like(answers.right)
    if not sheet.forms.is_bank:
        changes = find_changes(sheet)
        changed[changes.students] = changes.cells
    cells = {
        "items": answers.items,
        "options": answers.options,
        "letters": sheet.letters,
        "right": answers.right,
        "filled_in": considered_answers(work).options != answers.options,
        "changed": changed & answers.right,
        "right_chances": right_chances,
        "given_chances": given_chances,
    }
    return RoomEvidence(
        student_ids=sheet.students.student_id.to_numpy(str),
        forms=sheet.students.form.fillna("").to_numpy(str),
        timed=sheet.students.seconds.notna().to_numpy(),
        scores=np.column_stack([sheet.own_subject("prior"), sheet.students.score, sheet.own_subject("next")]),
        knows_options=sheet.forms.knows_options,
        on_paper=not sheet.forms.is_bank and bool(sheet.students[["met", "seconds"]].isna().all(axis=None)),
        delivery=delivery_of(work),
        **{name: by_position(by_place, EMPTY_CELL[name]) for name, by_place in cells.items()},
    )


def _chances(work: Work) -> Floats:
    """Of a right answer and of the answer given, at each student's ability. Returns (2, students, places)."""
    answers = work.sheet.answers
    if not work.has(ABILITY):
        return np.full((2, *answers.options.shape), np.nan, np.float32)
    model, ability = work[ABILITY], abilities(work).mean
    chances = chances_by_place(answers, ability, partial(model.distractors.chances, model.binary))
    given = np.take_along_axis(chances, np.maximum(answers.options, 0)[..., None], axis=2)[..., 0]
    return np.array([(chances * answers.key[answers.items]).sum(axis=2), given], np.float32)
