"""Which cells of a public table may be published."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scoreaudit.stats.arrays import Bools

FEWEST_STUDENTS = 10
Cell = tuple[str, object]  # a breakdown and one of its levels
TOTAL: Cell = ("all", "")


def publishable(parts: pd.DataFrame, breakdowns: Sequence[str], barred: Sequence[Cell] = ()) -> set[Cell]:
    """The cells of one column that may be shown, where the column is given in total and by each breakdown.

    parts: what the column counts, as rows with `students`, `year`, `subject` and the breakdowns.
    barred: cells to withhold whatever their size. A cell that has no parts is 0, and is not in the result.

    A cell is *small* if it rests on fewer than FEWEST_STUDENTS students. Cells are let in from the largest down, each
    unless sums and differences of those let in would then give a small or barred cell, or a small remainder of a
    breakdown. All breakdowns are checked together, since a district may be all that is left of a grade.
    """
    if parts.empty:
        return set()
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
    span = _Span(np.array([cells[cell] for cell in [*candidates, *secret]], float), len(candidates))
    remainders = dict.fromkeys(breakdowns, cells[TOTAL])
    for number, cell in enumerate(candidates):
        left = remainders[cell[0]] & ~cells[cell] if cell != TOTAL else cells[cell]
        if not 0 < fewest_students(left) < FEWEST_STUDENTS and span.add_unless_revealing(number):
            published.add(cell)
            remainders[cell[0]] = left
    return published


class _Span:
    """What can be worked out from the published cells: the span of their rows. The last rows are the secrets."""

    def __init__(self, members: np.ndarray, n_candidates: int) -> None:
        self.products = members @ members.T  # of what is left of each row, outside the span
        self.secrets = slice(n_candidates, None)

    def add_unless_revealing(self, row: int) -> bool:
        pivot = self.products[row]
        if pivot[row] < 1e-7:  # it follows from the others already
            return True
        if (self.products.diagonal()[self.secrets] - pivot[self.secrets] ** 2 / pivot[row] < 1e-7).any():
            return False
        self.products = self.products - np.outer(pivot, pivot / pivot[row])
        return True
