"""The few shapes that the plots are made of. Styles are attributes, so that a plot needs no style sheet."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from markupsafe import Markup, escape

INK, MUTED, RULE, PAPER = "#1d2733", "#5b6775", "#d9dee4", "#ffffff"
BLUE, PALE, AMBER, RED, GREY = "#7fa8cf", "#f3f5f7", "#ffd98a", "#a3271b", "#9aa5b1"
DEEP_BLUE, LIGHT_BLUE = "#24557f", "#c3d8eb"
FONT = "'Segoe UI','Helvetica Neue',Arial,sans-serif"


class Figure(Markup):
    """Safe HTML. Figures can be added together."""

    def _repr_html_(self) -> str:
        return f'<div style="background:{PAPER};color:{INK};padding:8px">{self}</div>'

    @classmethod
    def of(cls, parts: Iterable[str]) -> Self:
        return cls("".join(parts))


def svg(width: float, height: float, description: str, parts: Iterable[str], zoom: float = 1.25) -> Figure:
    """It fills the width that it is given, up to `zoom` times its own."""
    return Figure(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:g} {height:g}" role="img" '
        f'aria-label="{escape(description)}" style="display:block;width:100%;max-width:{width * zoom:.0f}px" '
        f'font-family="{FONT}" font-size="10" fill="{INK}">{"".join(parts)}</svg>'
    )


def text(x: float, y: float, words: object, anchor: str = "start", fill: str = MUTED, extra: str = "") -> str:
    return f'<text x="{x:.5g}" y="{y:.5g}" text-anchor="{anchor}" fill="{fill}" {extra}>{escape(words)}</text>'


def area(path: str, fill: str) -> str:
    return f'<path d="{path}" fill="{fill}"/>' if path else ""


def stroke(path: str, colour: str, width: float = 1, extra: str = "") -> str:
    return f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}" {extra}/>' if path else ""


def dot(x: float, y: float, radius: float, fill: str, extra: str = "") -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" fill="{fill}" {extra}/>'


def box(x: float, y: float, width: float, height: float) -> str:
    return f"M{x:.5g} {y:.5g}h{width:.4g}v{height:.4g}h{-width:.4g}z"


def through(xs: Iterable[float], ys: Iterable[float]) -> str:
    """A line through the points that are known."""
    points = [f"{x:.1f} {y:.1f}" for x, y in zip(xs, ys, strict=True) if y == y]
    return "M" + "L".join(points) if len(points) > 1 else ""


def runs(cells: np.ndarray) -> Iterable[tuple[int, int, int]]:
    """The row, start and length of each run of true cells along the rows."""
    steps = np.zeros((len(cells), cells.shape[1] + 1), np.int8)
    steps[:, :-1] += cells
    steps[:, 1:] -= cells
    rows, starts = np.nonzero(steps == 1)
    return zip(rows.tolist(), starts.tolist(), (np.nonzero(steps == -1)[1] - starts).tolist(), strict=True)


def ticks(low: float, high: float, most: int = 6) -> list[float]:
    """Round numbers that span the range."""
    span = max(high - low, 1e-9)
    sizes = 10 ** np.floor(np.log10(span / most)) * np.array([1, 2, 5, 10, 20])
    step = sizes[span / sizes <= most][0]
    first = np.floor(low / step)
    return (np.arange(first, max(np.ceil(high / step), first + 1) + 1) * step + 0.0).round(9).tolist()


def legend(entries: Sequence[tuple[str, str]]) -> Figure:
    """entries: a sample drawn in a box of 14 by 14, and what it means."""
    items = "".join(
        f'<span style="white-space:nowrap"><svg width="14" height="14" font-size="10" aria-hidden="true" '
        f'style="vertical-align:-2px;margin-right:5px;overflow:visible">{sample}</svg>{escape(meaning)}</span>'
        for sample, meaning in entries
    )
    style = f"display:flex;flex-wrap:wrap;gap:2px 16px;margin:8px 0;font:12.5px/1.5 {FONT};color:{MUTED}"
    return Figure(f'<div class="legend" style="{style}">{items}</div>')
