"""A grid's answers along the time at which they were given."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import numpy as np

from scoreaudit.report.grids import CHANGED, IMPROVED, Grid, Mark
from scoreaudit.report.plots.answers import CELL, LABELS, MOST_ROWS, even_panels, row_labels
from scoreaudit.report.plots.svg import (
    BLUE,
    DEEP_BLUE,
    GREY,
    INK,
    PALE,
    PAPER,
    RED,
    Figure,
    area,
    box,
    legend,
    stroke,
    svg,
    text,
)
from scoreaudit.stats.arrays import Floats

WIDTH, TOP, GAP, MARGIN, NARROWEST = 760, 30, 10, 5, 66
LONG_PAUSE, MOST_STRETCHES = 45 * 60, 8
STEPS = 60 * np.array([1, 2, 5, 10, 15, 30, 60, 120, 360, 720])
LABEL_WIDTH, SMALL = 40, 'font-size="9"'


def timeline(grid: Grid, outline: str = "suspect answer") -> Figure:
    """Empty without times. outline: what the grid's outlined cells are."""
    if grid.times is None or not np.isfinite(grid.times).any():
        return Figure()
    known = np.isfinite(grid.times)
    stretches, edges = _stretches(grid.times[known], grid.on_clock)
    xs = np.interp(grid.times, stretches.ravel(), edges.ravel())
    kinds = _kinds(grid)
    panels = []
    for rows in even_panels(len(xs), MOST_ROWS):
        students = np.arange(len(xs))[rows]
        parts = [*_axis(stretches, edges, len(students) * CELL, grid.on_clock), *row_labels(grid, students)]
        for cells, shape, colour, _ in kinds:
            for is_outlined in (False, True):
                row, column = np.nonzero((cells & known & (grid.outlined == is_outlined))[rows])
                path = "".join(
                    f"M{x:.1f} {y * CELL + 6}{shape}" for x, y in zip(xs[rows][row, column], row, strict=True)
                )
                parts.append(_drawn(path, colour, is_outlined))
        body = f'<g transform="translate({LABELS} {TOP})">{"".join(parts)}</g>'
        description = f"When each of {len(students)} students gave each answer"
        panels.append(svg(LABELS + WIDTH + 4, TOP + len(students) * CELL + 4, description, [body], zoom=1.45))
    entries = [(_drawn(f"M7 7{shape}", colour), name) for cells, shape, colour, name in kinds if (cells & known).any()]
    if grid.outlined.any():
        entries.append((area(box(2, 2, 10, 10), RED), outline))
    return Figure.of([*panels, legend(entries)])


def _kinds(grid: Grid) -> list[tuple[np.ndarray, str, str, str]]:
    """The cells, their shape around a point, its colour and its meaning. Shapes differ, so that grey print will do."""
    improved, changed = grid.symbols == IMPROVED, grid.symbols == CHANGED
    marks = np.where(improved | changed, Mark.NONE, grid.marks)
    diamond = "m0-4.5l3.5 4.5l-3.5 4.5l-3.5-4.5z"
    return [
        (marks == Mark.RIGHT, "m-1-4.5h2v9h-2z", BLUE, "right"),
        (marks == Mark.PARTIAL, "m-1-1.5h2v6h-2z", BLUE, "some points"),
        (marks == Mark.WRONG, "m-1 1.5h2v3h-2z", INK, "wrong"),
        (np.isin(marks, [Mark.FILLED_IN, Mark.BLANK]), "m-1-4.5h2v2h-2z", GREY, "blank or left out"),
        (changed, diamond, PAPER, "changed, for no gain"),
        (improved, diamond, DEEP_BLUE, "changed, for more points"),
    ]


def _drawn(path: str, colour: str, is_outlined: bool = False) -> str:
    if colour == PAPER:
        return area(path, PAPER) + stroke(path, RED if is_outlined else INK, 0.8)
    return area(path, RED if is_outlined else colour)


def _stretches(times: Floats, on_clock: bool) -> tuple[Floats, Floats]:
    """The stretches between the longest pauses, and where they are drawn. Each is (stretches, 2): start and end."""
    times = np.unique(times if on_clock else np.append(times, 0))
    pauses = np.diff(times)
    longest = np.sort(np.argsort(-pauses, kind="stable")[: MOST_STRETCHES - 1])
    cuts = longest[(pauses[longest] > LONG_PAUSE) & on_clock]
    stretches = np.column_stack([times[np.append(0, cuts + 1)] - 1, times[np.append(cuts, -1)] + 1])
    lengths = np.diff(stretches).ravel()
    widths = NARROWEST + (WIDTH + GAP - (NARROWEST + GAP) * len(lengths)) * lengths / lengths.sum()
    ends = np.cumsum(widths + GAP) - GAP
    return stretches, np.column_stack([ends - widths + MARGIN, ends - MARGIN])


def _axis(stretches: Floats, edges: Floats, height: int, on_clock: bool) -> Iterator[str]:
    for (start, end), (left, right) in zip(stretches, edges, strict=True):
        yield area(box(left - MARGIN, 0, right - left + 2 * MARGIN, height), PALE)
        across = "".join(f"M{left - MARGIN:.1f} {y}H{right + MARGIN:.1f}" for y in range(CELL, height, CELL))
        yield stroke(across, PAPER, 0.7)
        first, last = _on_the_clock(start + 1), _on_the_clock(end - 1)
        title = f"{first:%a} {first.day} {first:%b}" if on_clock else "Minutes of work"
        yield text(left - MARGIN, -18, title, fill=INK, extra=SMALL)
        scale = (right - left) / (end - start)
        steps = STEPS[STEPS * scale >= LABEL_WIDTH]
        moments = np.arange(np.ceil(start / steps[0]) * steps[0], end, steps[0]) if len(steps) else np.zeros(0)
        if on_clock and (len(moments) < 2 or first.date() != last.date()):
            until = f"{last:%H:%M}" if first.date() == last.date() else f"{last.day} {last:%b}"
            yield text(left - MARGIN, -6, f"{first:%H:%M}\N{EN DASH}{until}", extra=SMALL)
            continue
        for moment in moments:
            x = left + (moment - start) * scale
            yield stroke(f"M{x:.1f} -3V{height}", GREY, 0.3)
            if x < right - MARGIN:  # or it would run into the next stretch's
                yield text(
                    x, -6, f"{_on_the_clock(moment):%H:%M}" if on_clock else int(moment / 60), "middle", extra=SMALL
                )


def _on_the_clock(seconds: float) -> datetime:
    """The stamps are local already, so no zone may shift them."""
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=float(seconds))
