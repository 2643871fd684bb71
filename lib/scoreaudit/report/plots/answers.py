"""Students by items, after Figure I of Jacob & Levitt (2003)."""

from collections.abc import Iterator, Sequence

import numpy as np

from scoreaudit.report.grids import CHANGED, IMPROVED, Grid, Mark
from scoreaudit.report.plots.svg import (
    AMBER,
    BLUE,
    DEEP_BLUE,
    INK,
    LIGHT_BLUE,
    MUTED,
    PALE,
    PAPER,
    RED,
    RULE,
    Figure,
    area,
    box,
    legend,
    runs,
    stroke,
    svg,
    text,
)
from scoreaudit.stats.arrays import Bools, Ints, chunks

CELL, TOP, LABELS, SCORE_COLUMN = 12, 18, 80, 27
MOST_ROWS, MOST_COLUMNS = 50, 70  # in one panel, which then fits a printed page
FILLS = {
    Mark.RIGHT: BLUE,
    Mark.WRONG: PALE,
    Mark.SHARED_WRONG: AMBER,
    Mark.BLANK: PALE,
    Mark.SEVERAL: PALE,
    Mark.FILLED_IN: RULE,
    Mark.CHANGED_TO_RIGHT: DEEP_BLUE,
    Mark.PARTIAL: LIGHT_BLUE,
}
MONO = 'font-family="ui-monospace,Menlo,Consolas,monospace" font-size="9.5"'


def answer_grid(grid: Grid, year: int, named: bool = True, rows: Ints | slice = slice(None)) -> Figure:
    """A room's answers, with each student's scores in `year` and the years around it. A long test wraps."""
    students = np.arange(len(grid.labels))[rows]
    return Figure.of(
        _panel(grid, students[some], columns, named, year=year)
        for some in even_panels(len(students), MOST_ROWS)
        for columns in even_panels(grid.marks.shape[1], MOST_COLUMNS)
    )


def cluster_strings(grid: Grid, matched: Bools, outline: str = "same rare answer") -> Figure:
    """A pair's or cluster's answers, one above the other, over a row that marks the matches."""
    panels = [
        _panel(grid, np.arange(len(matched)), columns, named=True, matched=matched)
        for columns in even_panels(matched.shape[1], 50)
    ]
    footer = [(text(7, 11, "=", "middle", INK), "same answer"), (text(7, 11, "▲", "middle", RED), outline)]
    return Figure.of([*panels, legend([*_mark_entries([grid], "wrong, and shared", "left out"), *footer])])


def grid_legend(*grids: Grid) -> Figure:
    is_timed = grids[0].times is not None and np.isfinite(grids[0].times).any()
    entries = _mark_entries(
        grids, "wrong, and widely shared", f"{'rushed or ' * bool(is_timed)}filled in by rote, and left out"
    )
    if any(grid.suspect.any() for grid in grids):
        entries.append((text(7, 11, "►", "middle", RED), "student who fits the pattern"))
    if any(grid.outlined.any() for grid in grids):
        entries.append((stroke(box(1, 1, 12, 12), RED, 2), "suspect answers"))
    return legend(entries)


def even_panels(length: int, most: int) -> list[slice]:
    """As few slices as will do, of about equal length and starting at multiples of 5."""
    return list(chunks(length, min(most, 5 * -(-length // (5 * -(-length // most)))))) if length else []


def item_numbers(columns: range, y: float, left: float = 0, numbers: Ints | None = None) -> Iterator[str]:
    """Every fifth, and the first after a jump."""
    shown, last = np.add(columns, 1) if numbers is None else numbers[columns], -2
    for place, number in enumerate(shown.tolist()):
        if (place == 0 or number % 5 == 0 or number != shown[place - 1] + 1) and place > last + 1:
            yield text(left + (place + 0.5) * CELL, y, number, "middle", extra='font-size="9"')
            last = place


def _mark_entries(grids: Sequence[Grid], shared: str, left_out: str) -> list[tuple[str, str]]:
    letters = grids[0].shows_letters
    wrong = "B" if letters else "x" if (grids[0].symbols == "x").any() else "2"
    samples = {
        Mark.RIGHT: ("A" if letters else "", "right"),
        Mark.CHANGED_TO_RIGHT: ("A" if letters else "+", "changed to right"),
        Mark.PARTIAL: ("/", "some points"),
        Mark.WRONG: (wrong, "wrong"),
        Mark.SHARED_WRONG: ("C" if letters else wrong.replace("2", "1"), shared),
        Mark.BLANK: (".", "blank"),
        Mark.SEVERAL: ("*", "several marks"),
        Mark.FILLED_IN: ("D" if letters else "~", left_out),
        Mark.NONE: ("", "not presented or not scored"),
    }
    entries = [
        (
            area(box(0, 0, 14, 14), FILLS.get(mark, PAPER))
            + stroke(box(0, 0, 14, 14), RULE)
            + text(7, 10.5, symbol, "middle", PAPER if mark == Mark.CHANGED_TO_RIGHT else INK, MONO)
            + stroke("M2 12.5h10" if mark == Mark.SHARED_WRONG else "", INK),
            meaning,
        )
        for mark, (symbol, meaning) in samples.items()
        if any((grid.marks == mark).any() for grid in grids)
    ]
    for symbol, meaning in ((IMPROVED, "changed, for some points"), (CHANGED, "changed, for no gain")):
        if any(symbol in grid.symbols[grid.marks != Mark.CHANGED_TO_RIGHT] for grid in grids):
            entries.append((text(7, 10.5, symbol, "middle", INK, MONO), meaning))
    if any(grid.constructed is not None and grid.constructed.any() for grid in grids):
        entries.append((stroke(box(0, 0, 14, 14), RULE) + _corners(np.ones((1, 1), bool)), "not a single choice"))
    return entries


def _panel(
    grid: Grid, students: np.ndarray, columns: slice, named: bool, year: int = 0, matched: Bools | None = None
) -> Figure:
    marks, outlined = grid.marks[students, columns], grid.outlined[students, columns]
    height, width = marks.shape[0] * CELL, marks.shape[1] * CELL
    forms = [grid.forms[student] for student in students] if len(set(grid.forms)) > 1 else []
    left = LABELS + (34 if forms else 0)
    parts = [
        *item_numbers(range(grid.marks.shape[1])[columns], -6, numbers=grid.numbers),
        text(-5, -6, "Item", "end", extra='font-size="9"'),
        *_cells(marks, grid.symbols[students, columns]),
        "" if grid.constructed is None else _corners(grid.constructed[students, columns]),
        _outline(outlined),
        *_form_labels(forms, left, width),
    ]
    if named:
        parts += row_labels(grid, students)
    # Panels of one grid share a width, so that their cells are of one size.
    right = (even_panels(grid.marks.shape[1], MOST_COLUMNS if matched is None else 50)[0].stop) * CELL + 4
    if matched is None:
        parts += _scores(grid.scores[students], year, width)
        right += 3 * SCORE_COLUMN
    else:
        same, rare = matched[:, columns].any(axis=0), outlined.any(axis=0)
        parts += [_characters(np.where(same & ~rare, "=", " "), height + 13, f'fill="{INK}"')]
        parts += [_characters(np.where(rare, "▲", " "), height + 13, f'fill="{RED}"')]
        height += 16
    description = f"The answers of {len(marks)} students to {marks.shape[1]} items"
    body = f'<g transform="translate({left} {TOP})">{"".join(parts)}</g>'
    return svg(left + right, TOP + height + 6, description, [body], zoom=1.3 if matched is None else 1.7)


def _cells(marks: np.ndarray, symbols: np.ndarray) -> Iterator[str]:
    height, width = marks.shape[0] * CELL, marks.shape[1] * CELL
    yield area(box(0, 0, width, height), PALE)
    for mark, fill in {**FILLS, Mark.NONE: PAPER}.items():
        if fill != PALE:
            found = runs(marks == mark)
            yield area("".join(f"M{x * CELL} {y * CELL}h{n * CELL}v{CELL}H{x * CELL}z" for y, x, n in found), fill)
    across = "".join(f"M0 {y}h{width}" for y in range(CELL, height, CELL))
    yield stroke(across + "".join(f"M{x} 0v{height}" for x in range(CELL, width, CELL)), PAPER, 0.7)
    rows, columns = np.nonzero(marks == Mark.SHARED_WRONG)
    yield stroke("".join(f"M{x * CELL + 2} {y * CELL + 11}h8" for y, x in zip(rows, columns, strict=True)), INK, 0.8)
    yield f'<g fill="#3d4855" {MONO}>'
    for row, is_dark in enumerate(marks == Mark.CHANGED_TO_RIGHT):
        yield _characters(np.where(is_dark, " ", symbols[row]), row * CELL + 9.3)
        if is_dark.any():
            yield _characters(np.where(is_dark, symbols[row], " "), row * CELL + 9.3, f'fill="{PAPER}"')
    yield "</g>"


def _characters(symbols: np.ndarray, y: float, extra: str = "") -> str:
    """One element places a whole row, a character to a cell."""
    shown = np.flatnonzero(symbols != " ")
    xs = " ".join(map(str, (shown * CELL + CELL // 2).tolist()))
    return (
        f'<text x="{xs}" y="{y:g}" text-anchor="middle" {extra}>{"".join(symbols[shown].tolist())}</text>' if xs else ""
    )


def _corners(cells: Bools) -> str:
    return area("".join(f"M{x * CELL + 0.4} {y * CELL + 0.4}h4l-4 4z" for y, x in np.argwhere(cells).tolist()), INK)


def _outline(cells: Bools) -> str:
    if not cells.any():
        return ""
    padded = np.pad(cells, 1)
    across = (f"M{x * CELL} {y * CELL}h{n * CELL}" for y, x, n in runs((padded[1:] != padded[:-1])[:, 1:-1]))
    down = (f"M{x * CELL} {y * CELL}v{n * CELL}" for x, y, n in runs((padded[:, 1:] != padded[:, :-1])[1:-1].T))
    path, square = "".join([*across, *down]), 'stroke-linecap="square"'
    return stroke(path, PAPER, 3.6, square) + stroke(path, RED, 2.2, f'{square} class="outline"')


def row_labels(grid: Grid, students: np.ndarray) -> Iterator[str]:
    yield f'<g text-anchor="end" fill="{MUTED}" {MONO}>'
    for row, student in enumerate(students.tolist()):
        yield f'<text x="-14" y="{row * CELL + 9}">{grid.labels[student]}</text>'
        if grid.suspect[student]:
            yield area(f"M-10 {row * CELL + 2}l7 4l-7 4z", RED)
    yield "</g>"


def _form_labels(forms: list[str], left: float, width: float) -> Iterator[str]:
    for row, form in enumerate(forms):
        if row == 0 or form != forms[row - 1]:
            yield stroke(f"M{-left} {row * CELL}H{width}", INK, 0.8)
            yield text(-left, row * CELL + 9.3, form if len(form) < 7 else f"…{form[-5:]}", extra='font-size="9"')
    if forms:
        yield text(-left, -6, "Form", extra='font-size="9"')


def _scores(scores: np.ndarray, year: int, left: float) -> Iterator[str]:
    decimals = int(np.nanmax(np.abs(scores), initial=0) < 30)
    yield f'<g text-anchor="end" font-size="9" fill="{MUTED}">'
    for column, values in enumerate((scores.round(decimals) + 0.0).T.tolist()):
        if np.isnan(values).all():
            continue
        x = left + (column + 1) * SCORE_COLUMN
        yield f'<g fill="{INK}" font-weight="600">' if column == 1 else "<g>"
        yield f'<text x="{x}" y="-6">{year + column - 1}</text>'
        for row, value in enumerate(values):
            if value == value:
                yield f'<text x="{x}" y="{row * CELL + 9}">{value:.{decimals}f}</text>'
        yield "</g>"
    yield "</g>"
