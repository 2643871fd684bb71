"""Charts of items, scores, matches and prevalence."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from scoreaudit.report.grids import ItemCounts
from scoreaudit.report.plots.answers import CELL, MOST_COLUMNS, even_panels, item_numbers
from scoreaudit.report.plots.svg import (
    BLUE,
    DEEP_BLUE,
    GREY,
    INK,
    PALE,
    PAPER,
    RED,
    RULE,
    Figure,
    area,
    box,
    dot,
    legend,
    stroke,
    svg,
    text,
    through,
    ticks,
)
from scoreaudit.stats.arrays import Bools, Floats

DASHED = 'stroke-dasharray="5 3"'


def item_chart(counts: ItemCounts) -> Figure:
    """For each item, the share of the room that was right, and the share expected."""
    left, top, height = 38, 8, 110
    panels, figures = even_panels(len(counts.right), MOST_COLUMNS), []
    for columns in panels:
        items = range(len(counts.right))[columns]
        bars, suspect_bars, expected, pointers = "", "", "", ""
        for item in items:
            if counts.answered[item]:
                x, scale = left + (item - items.start) * CELL, height / counts.answered[item]
                bar = box(x + 1.5, top + height, CELL - 3, -counts.right[item] * scale)
                expected += f"M{x + 0.5} {top + height - counts.expected[item] * scale:.1f}h{CELL - 1}"
                if counts.suspect[item]:
                    suspect_bars += bar
                    pointers += f"M{x + 6} {top + height + 2}l4 6h-8z"
                else:
                    bars += bar
        parts = [
            *_y_axis({top: "100%", top + height / 2: "50%", top + height: "0%"}, left, len(items) * CELL),
            area(bars, BLUE),
            area(suspect_bars, "#dd8f86"),
            area(pointers, RED),
            stroke(expected, INK, 2),
            *item_numbers(items, top + height + 19, left),
        ]
        description = "The share of right answers to each item, and the share expected"
        figures.append(svg(left + panels[0].stop * CELL + 6, top + height + 26, description, parts))
    entries = [(area(box(2, 0, 10, 14), BLUE), "share right"), (stroke("M0 7h14", INK, 2), "expected")]
    if counts.suspect.any():
        entries.append((area("M7 3l5 8h-10z", RED), "suspect item"))
    return Figure.of([*figures, legend(entries)])


def score_chart(scores: Floats, year: int, suspect: Bools | None = None, typical: Floats | None = None) -> Figure:
    """Mean scores over three years. scores, typical: (students, 3)."""
    groups = [("This room", scores, DEEP_BLUE, "")]
    if suspect is not None and 0 < suspect.sum() < len(suspect):
        groups = [("Marked students", scores[suspect], RED, ""), ("Their classmates", scores[~suspect], DEEP_BLUE, "")]
    if typical is not None:
        groups.append(("Typical room", typical, "#66717e", DASHED))
    means = [(name, year_means(values), colour, style) for name, values, colour, style in groups]
    means = [line for line in means if np.isfinite(line[1]).any()]
    if not means:
        return Figure()
    # The axis spans at least a standard deviation of students, so that a small move looks small.
    low, high = np.nanquantile([line[1] for line in means], [0, 1])
    margin = max(np.nanstd(scores) - (high - low), 0) / 2
    levels = ticks(low - margin, high + margin)
    xs, top, height = [62, 172, 282], 10, 150

    def ys(values: Any) -> Floats:
        return top + height * (levels[-1] - np.asarray(values)) / (levels[-1] - levels[0])

    parts = [*_y_axis({y: f"{level:g}" for y, level in zip(ys(levels), levels, strict=True)}, 36, 262)]
    for offset, (x, known) in enumerate(zip(xs, np.isfinite(scores).sum(axis=0), strict=True)):
        parts.append(text(x, top + height + 16, year + offset - 1, "middle", INK))
        parts.append("" if known else text(x, top + height + 28, "not on file", "middle"))
    label_y = -np.inf
    for name, values, colour, style in sorted(means, key=lambda line: -line[1][np.isfinite(line[1])][-1]):
        points = [(x, y) for x, y in zip(xs, ys(values), strict=True) if np.isfinite(y)]
        label_y = max(points[-1][1] + 3, label_y + 12)
        parts += [stroke(through(xs, ys(values)), colour, 2.4, style), *(dot(x, y, 3.2, colour) for x, y in points)]
        halo = f'font-weight="600" stroke="{PAPER}" stroke-width="3" paint-order="stroke"'
        parts.append(text(points[-1][0] + 9, label_y, name, fill=colour, extra=halo))
    return svg(390, top + height + 32, "Mean scores in the year before, this year and the year after", parts)


def year_means(scores: Floats) -> Floats:
    """Over the students who have a score in each year on file, so that comings and goings cannot look like gains."""
    on_file = np.isfinite(scores).any(axis=0)
    followed = scores[np.isfinite(scores[:, on_file]).all(axis=1)]
    return followed.mean(axis=0) if len(followed) else np.full(3, np.nan)


def match_chart(pair: Mapping[str, Any]) -> Figure:
    """pair: a row of `copying_pairs`."""
    left, width, parts = 122, 330, []
    scale = width / max(pair["items_compared"], 1)
    for y, (name, column) in {6: ("Same answers", "matches"), 50: ("Same wrong answers", "wrong_matches")}.items():
        parts.append(text(left - 8, y + 18, name, "end", INK))
        bars = [(pair[column], "found", DEEP_BLUE), (pair[f"expected_{column}"], "expected", GREY)]
        for row, (value, label, colour) in enumerate(bars):
            if pd.notna(value):
                parts.append(area(box(left, y + 16 * row, width, 13), PALE))
                parts.append(area(box(left, y + 16 * row, value * scale, 13), colour))
                parts.append(text(left + value * scale + 5, y + 16 * row + 10, f"{value:.0f} {label}", fill=INK))
    return svg(left + width + 62, 86, "Matching answers found, and those expected", parts)


def figure_two(curve: pd.DataFrame, score_cutoff: float = 0.95) -> Figure:
    """Figure II of Jacob & Levitt (2003), from the rows of `prevalence_curve`."""
    cells = curve[np.isclose(curve.score_cutoff, score_cutoff)].sort_values("cell")
    if cells.empty:
        return Figure()
    # With few rooms to a cell the dots would be all noise, so neighbouring cells are pooled.
    pooled = next((n for n in (1, 2, 4, 5, 8, 10) if cells.n_rooms.sum() * n / 200 >= 60), 20)
    weighted = cells[["answers_rank", "share_high"]].mul(cells.n_rooms, axis=0).assign(n_rooms=cells.n_rooms)
    sums = weighted.groupby((cells.cell - 1) // pooled).sum()
    rank, share = sums.answers_rank / sums.n_rooms, sums.share_high / sums.n_rooms
    levels = ticks(0, np.nanmax([*share, *cells.probit.astype(float), 0.1]), 5)
    left, top, width, height = 44, 24, 440, 190

    def ys(shares: Any) -> Floats:
        return top + height * (1 - np.clip(np.asarray(shares, float) / levels[-1], 0, 1))

    xs = left + width * cells.answers_rank.to_numpy(float)
    parts = [
        text(0, 10, f"Share of rooms whose score swings are among the largest {1 - score_cutoff:.0%}", fill=INK),
        *_y_axis({y: f"{level:.0%}" for y, level in zip(ys(levels), levels, strict=True)}, left, width),
        *(text(left + width * step / 100, top + height + 14, step, "middle") for step in range(0, 101, 25)),
        text(left + width / 2, top + height + 30, "How unusual the room's answers are (percentile)", "middle", INK),
        *(dot(left + width * x, y, 2.4, BLUE) for x, y in zip(rank, ys(share), strict=True)),
        stroke(through(xs, ys(cells.baseline)), INK, 1.2, DASHED),
        stroke(through(xs, ys(cells.probit)), DEEP_BLUE, 2),
    ]
    entries = [(dot(7, 7, 3, BLUE), "a group of rooms"), (stroke("M0 7h14", INK, 1.2, DASHED), "expected if honest")]
    if cells.probit.notna().any():
        entries.append((stroke("M0 7h14", DEEP_BLUE, 2), "smoothed"))
    description = "How often scores swing widely, against how unusual the answers are"
    return Figure.of([svg(left + width + 14, top + height + 36, description, parts), legend(entries)])


def _y_axis(labels: Mapping[Any, str], left: float, width: float) -> Iterator[str]:
    yield stroke("".join(f"M{left} {y:.1f}h{width}" for y in labels), RULE, 0.8)
    yield from (text(left - 6, y + 3, label, "end", extra='font-size="9"') for y, label in labels.items())
