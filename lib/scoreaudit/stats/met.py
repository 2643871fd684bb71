"""The items that each student met, of every type and in the order of delivery. Memory follows those, not the bank."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from scoreaudit.stats.arrays import Bools, Floats, Ints

NONE = -1  # in every array of whole numbers: no item, no score, no response or no session
FIRST_TYPED = 32  # responses below this are options


@dataclass(frozen=True)
class Met:
    """Each field is (students, places). What is not on file for anybody is a broadcast constant, and takes no room."""

    items: Ints  # int32: a row of the bank; NONE after the student's last
    positions: Ints  # int16, from 1: in the student's own string or, without one, among the items delivered
    points: Ints  # int8; NONE where no answer was given
    responses: Ints  # int32: on one item, the same number is the same response in every bundle
    first_points: Ints  # int8: of the first answer, changed or not; NONE for a student who has none on file
    changed: Bools  # an answer was given, and then given up
    seconds: Floats  # float32; NaN where unknown
    visits: Ints  # int16
    times: Floats  # when it was answered, in seconds since 1970 on the local clock; NaN where unknown
    sessions: Ints  # int32: a row of the sheet's sessions

    def __len__(self) -> int:
        return len(self.items)

    @property
    def answered(self) -> Bools:
        return self.points >= 0

    def take(self, students: Ints | Bools | slice) -> Self:
        def taken(values: np.ndarray) -> Any:
            return values[: len(points)] if values.strides[0] == 0 and len(points) <= len(values) else values[students]

        points = self.points[students]
        return replace(self, **{field.name: taken(getattr(self, field.name)) for field in fields(self)})

    def hide(self, cells: Bools) -> Self:
        """The same, with no answer in these cells."""
        return replace(self, points=np.where(cells, np.int8(NONE), self.points))
