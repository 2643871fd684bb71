"""From answers in the order of delivery to what may be shown of them: no ids, items or responses."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scoreaudit.report.delivery import Delivery
from scoreaudit.report.grids import CHANGED, IMPROVED, SYMBOLS, Grid, Mark
from scoreaudit.stats.arrays import Bools, Floats, Ints

DAY = 24 * 3600


def delivered_grid(
    given: Delivery, cells: Bools, labels: list[str], suspect: Bools, outlined: Bools, columns: Ints | None = None
) -> Grid:
    """Of these cells. columns: a number for each, in place of its turn; those that no cell has are closed up."""
    cells = cells & (given.items >= 0)
    numbers, column = np.unique((given.turns if columns is None else columns)[cells], return_inverse=True)

    def placed(values: np.ndarray, fill: object) -> np.ndarray:
        table = np.full((len(cells), len(numbers)), fill, values.dtype)
        table[cells.nonzero()[0], column] = values[cells]
        return table

    is_right = given.points >= given.most
    marks = np.select(
        [given.left_out, given.points < 0, is_right & given.improved, is_right, given.points > 0],
        [Mark.FILLED_IN, Mark.BLANK, Mark.CHANGED_TO_RIGHT, Mark.RIGHT, Mark.PARTIAL],
        Mark.WRONG,
    )
    symbols = np.where(given.changed & ~given.left_out, np.where(given.improved, IMPROVED, CHANGED), SYMBOLS[marks])
    times, on_clock = _moments(given, cells if columns is None else given.items >= 0)
    return Grid(
        labels,
        forms=[""] * len(labels),
        marks=placed(marks, Mark.NONE),
        symbols=placed(symbols, " "),
        suspect=suspect,
        outlined=placed(outlined, False),
        scores=np.full((len(labels), 3), np.nan),
        shows_letters=False,
        numbers=numbers,
        constructed=placed(given.constructed, False),
        times=placed(times, np.nan),
        on_clock=on_clock,
    )


def common_items_grid(
    given: Delivery, labels: list[str], pairs: Sequence[tuple[int, int]], by_session: bool
) -> tuple[Grid, Bools]:
    """The items on which pairs of rows were compared, in the order of the first to meet each. Shared mistakes are
    outlined. by_session: whether only answers of one session were compared.

    Also returns the cells that match, as (students, columns).
    """
    common, matched = np.zeros((2, *given.items.shape), bool)
    for one, other in pairs:
        _, own, theirs = np.intersect1d(given.items[one], given.items[other], return_indices=True)
        both = np.array([[one], [other]]), np.array([own, theirs])
        answers, sessions, days = given.answers[both], given.sessions[both], given.times[both] // DAY
        is_apart = (np.abs(days[0] - days[1]) > 0) | (by_session & (sessions[0] != sessions[1]))
        is_compared = (answers >= 0).all(axis=0) & ~is_apart
        common[both] |= is_compared
        matched[both] |= is_compared & (answers[0] == answers[1])
    _, first, item = np.unique(given.items, return_index=True, return_inverse=True)
    nobody, columns = np.zeros(len(labels), bool), first[item].reshape(common.shape)
    grid = delivered_grid(given, common, labels, nobody, matched, columns)
    is_wrong = np.isin(grid.marks, [Mark.WRONG, Mark.PARTIAL])
    return replace(grid, outlined=grid.outlined & is_wrong, numbers=None), grid.outlined


def _moments(given: Delivery, cells: Bools) -> tuple[Floats, bool]:
    """When each answer was given, and whether that is on the clock. If not, it is the seconds spent so far."""
    if (given.times[cells] % DAY > 0).any():  # dates alone tell nothing
        return given.times, True
    seconds = np.where(cells & (given.seconds > 0), given.seconds.astype(float), np.nan)
    return np.where(np.isnan(seconds), np.nan, np.nancumsum(seconds, axis=1)), False
