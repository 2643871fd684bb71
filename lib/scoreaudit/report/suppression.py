"""Which cells of a public table may be published."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scoreaudit.stats.arrays import Bools

FEWEST_STUDENTS = 10
ROUNDING = 1e-6
Cell = tuple[str, object]  # a breakdown and one of its levels
TOTAL: Cell = ("all", "")


def publishable(parts: pd.DataFrame, breakdowns: Sequence[str], barred: Sequence[Cell] = ()) -> set[Cell]:
    """The cells of one column that may be shown, where the column is given in total and by each breakdown.

    parts: what the column counts, as rows with `students`, `year`, `subject` and the breakdowns.
    barred: cells to withhold whatever their size. Any other that has no parts is 0, and is left out.

    A cell is *small* if it rests on fewer than FEWEST_STUDENTS students. Cells are let in from the largest down, each
    unless sums and differences of those let in would then give a small or barred cell, or a small remainder of a
    breakdown. All breakdowns are checked together, since a district may be all that is left of a grade.
    """
    if parts.empty:
        return set()
    # A barred cell that is 0 is guarded like any other, or the lack of a second withheld cell would show that it is.
    empty = [(name, level) for name, level in barred if name in parts and not parts[name].eq(level).any()]
    largest = parts.nlargest(1, "students").assign(students=0)
    parts = pd.concat([parts, *(largest.assign(**{name: level}) for name, level in empty)])
    parts = parts.groupby(list(dict.fromkeys([*breakdowns, "year", "subject"])), as_index=False).students.sum()
    sitting, students = parts.groupby(["year", "subject"]).ngroup().to_numpy(), parts.students.to_numpy()

    def fewest_students(members: Bools) -> float:
        """A child is counted in many years and subjects, so only those of one sitting are surely different."""
        return np.bincount(sitting, students * members).max()

    cells = {TOTAL: np.ones(len(parts), bool)} | {
        (name, level): (parts[name] == level).to_numpy() for name in breakdowns for level in parts[name].unique()
    }
    secret = {cell for cell, members in cells.items() if cell in barred or fewest_students(members) < FEWEST_STUDENTS}
    if TOTAL in secret:
        return set()
    published: set[Cell] = set()
    candidates = sorted(
        cells.keys() - secret, key=lambda cell: (cell != TOTAL, -students[cells[cell]].sum(), str(cell))
    )
    span = _Span(np.array([cells[cell] for cell in [*candidates, *secret]]), len(candidates))
    remainders = dict.fromkeys(breakdowns, cells[TOTAL])
    for number, cell in enumerate(candidates):
        left = remainders[cell[0]] & ~cells[cell] if cell != TOTAL else cells[cell]
        leaves_enough = not left.any() or fewest_students(left) >= FEWEST_STUDENTS
        if leaves_enough and span.add_unless_revealing(number):
            published.add(cell)
            remainders[cell[0]] = left
    return published


class _Span:
    """What can be worked out from the published cells: the span of their rows. The last rows are the secrets."""

    def __init__(self, members: np.ndarray, n_candidates: int) -> None:
        rows = csr_array(members, dtype=float)
        self.products = (rows @ rows.T).toarray()  # of what is left of each row, outside the span
        self.secrets = slice(n_candidates, None)

    def add_unless_revealing(self, row: int) -> bool:
        pivot = self.products[row]
        if pivot[row] < ROUNDING:  # it follows from the others already
            return True
        if (self.products.diagonal()[self.secrets] - pivot[self.secrets] ** 2 / pivot[row] < ROUNDING).any():
            return False
        self.products = self.products - np.outer(pivot, pivot / pivot[row])
        return True
