"""What the pages of sessions and rooms show of answers in the order of delivery."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from scoreaudit.report import plots
from scoreaudit.report.contents import Contents
from scoreaudit.report.delivered_grids import delivered_grid
from scoreaudit.report.delivery import Delivery
from scoreaudit.report.evidence import RoomEvidence
from scoreaudit.report.grids import first_rows, is_marked
from scoreaudit.report.pseudonyms import Pseudonyms
from scoreaudit.report.source import RoomId, Row
from scoreaudit.stats.arrays import Bools


def delivered_figures(
    students: RoomEvidence,
    findings: Sequence[Row | None],
    pseudonyms: Pseudonyms,
    year: int,
    session_id: str | None = None,
) -> dict[str, Any] | None:
    """findings: each student's row of `session_students` or `tampering_students`. None if nobody answered."""
    if (given := students.delivery) is None:
        return None
    own = given.items >= 0 if session_id is None else given.sessions == session_id
    took_part = np.flatnonzero((own & (given.points >= 0)).any(axis=1))
    if not len(took_part):
        return None
    marked = [row if row and is_marked(row) else None for row in findings]
    lines: list[Row] = [
        _line(given.take(row), own[row], marked[row])
        | {"row": row, "label": pseudonyms(str(students.student_ids[row]))}
        | {"classroom_id": (findings[row] or {}).get("classroom_id")}
        for row in took_part.tolist()
    ]
    lines.sort(key=lambda line: (not line["marked"], -(line["gained"] or 0), -line["here"]["points"], line["label"]))
    drawn = [lines[number] for number in first_rows(np.array([line["marked"] for line in lines]))]
    rows, labels = np.array([line["row"] for line in drawn]), [line["label"] for line in drawn]
    suspect, shown = np.array([line["marked"] for line in drawn]), given.take(rows)
    outlined = np.array([np.isin(given.positions[row], _positions(marked[row])) for row in rows])
    grid = replace(delivered_grid(shown, own[rows], labels, suspect, outlined), scores=students.scores[rows])
    elsewhere = delivered_grid(shown, ~own[rows], labels, suspect, np.zeros_like(outlined))
    return {
        "students": lines,
        "n_marked": sum(line["marked"] for line in lines),
        "is_sample": len(drawn) < len(lines),
        "here": _totals(given, own),
        "constructed": _totals(given, own & given.constructed),
        "grid": plots.answer_grid(grid, year),
        "other_grid": plots.answer_grid(elsewhere, year),
        "legend": plots.grid_legend(grid, elsewhere),
        "timeline": plots.timeline(grid),
        "on_clock": grid.on_clock,
    }


def sessions_sat(contents: Contents, room: RoomId, given: Delivery | None) -> list[Row]:
    """The findings of these students' sessions, with how they did in each, in the order of delivery."""
    lines = []
    for finding in contents.rows("session_findings", **room.test._asdict(), school_id=room.school_id):
        if given is not None and (cells := (given.sessions == finding["session_id"]) & (given.points >= 0)).any():
            sat = {"n_sat": int(cells.any(axis=1).sum()), "turn": given.turns[cells].min()}
            lines.append(finding | _totals(given, cells) | sat)
    return sorted(lines, key=lambda line: (line["turn"], -line["n_sat"], line["session_id"]))


def _positions(marked: Row | None) -> Sequence[int]:
    return [] if marked is None or marked["positions"] is None else marked["positions"]


def _line(student: Delivery, own: Bools, marked: Row | None) -> Row:
    totals = {"here": _totals(student, own), "elsewhere": _totals(student, ~own)}
    return totals | {"marked": marked is not None, "gained": marked and marked["points_gained"]}


def _totals(given: Delivery, cells: Bools) -> Row:
    counted, changed = cells & given.counted, cells & given.changed & ~given.left_out
    expected = given.expected[counted].sum()
    return {
        "points": int(given.points[counted].sum()),
        "most": int(given.most[counted].sum()),
        "expected": float(expected) if np.isfinite(expected) and counted.any() else None,
        "changed": int(changed.sum()),
        "improved": int((changed & given.improved).sum()),
    }
