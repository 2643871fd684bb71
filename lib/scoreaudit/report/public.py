"""The public report: totals only, with small cells and those that would reveal them withheld."""

from pathlib import Path

import pandas as pd

from scoreaudit.report.contents import read_summary
from scoreaudit.report.folder import rewriting
from scoreaudit.report.gathering import WarehouseSource
from scoreaudit.report.pages.overview import BREAKDOWNS, STATUSES, prevalence_lines
from scoreaudit.report.runs import latest
from scoreaudit.report.sensitivity import low_note, low_tests
from scoreaudit.report.site import render
from scoreaudit.report.source import ROOM_KEY, Row, Tables, grouped
from scoreaudit.report.spreadsheets import write_csv, write_workbook
from scoreaudit.report.suppression import FEWEST_STUDENTS, TOTAL, Cell, publishable
from scoreaudit.warehouse.schema import TEST, records

WITHHELD = "withheld"
FEWEST_ROOMS = 5  # with fewer, even a count of none says something about each teacher
FEWEST_ROOMS_FOR_PREVALENCE = 100


def write_public_report(source: WarehouseSource, out: Path) -> Path:
    tables, runs = read_summary(source)
    totals = public_totals(tables | source.read(["classrooms"]))
    source.require_unchanged(latest(runs).run_id)
    page = render(
        "public.html",
        run=latest(runs),
        has_sessions="sessions_flagged" in totals,
        breakdowns=grouped(records(totals), "breakdown"),
        prevalence=[
            line for line in prevalence_lines(tables["prevalence"]) if line["n_rooms"] >= FEWEST_ROOMS_FOR_PREVALENCE
        ],
        low_tests=low_tests(_sensitivities(tables["classroom_findings"]) + records(tables["session_findings"])),
        fewest_students=FEWEST_STUDENTS,
        fewest_rooms=FEWEST_ROOMS,
    )
    with rewriting(out, is_public=True) as draft:
        (draft / "index.html").write_text(page, "utf-8")
        write_csv(totals, draft / "totals.csv")
        write_workbook({"Totals": totals}, draft / "totals.xlsx")
    return out.resolve() / "index.html"


def public_totals(tables: Tables) -> pd.DataFrame:
    """A row for the whole and for each level of each breakdown. No column is a sum of others, or could check one."""
    rooms = tables["classroom_findings"][[*ROOM_KEY, "district_id", "status", "sensitivity", "n_students"]].merge(
        tables["classrooms"][[*ROOM_KEY, "n_students"]], on=ROOM_KEY, suffixes=("_answered", "")
    )
    breakdowns = [name for name in BREAKDOWNS if rooms[name].notna().any()]
    rooms = rooms.assign(
        district_id=rooms.district_id.fillna("not given"),
        students=rooms.n_students_answered.where(rooms.status != "not_analysed", rooms.n_students),
    )
    copiers = tables["copying_pairs"].drop_duplicates([*ROOM_KEY, "copier_id"])[ROOM_KEY].merge(rooms, on=ROOM_KEY)
    columns = {f"rooms_{status}": rooms[rooms.status == status] for status in STATUSES}
    columns["students_in_flagged_pairs"] = copiers.assign(students=1)
    levels = _levels(rooms, breakdowns)
    barred = [cell for cell, rows in levels.items() if _is_too_small(rows)]
    totals = pd.DataFrame(
        {"breakdown": [BREAKDOWNS.get(name, "All") for name, _ in levels], "level": [str(level) for _, level in levels]}
    )
    for name, parts in columns.items():
        totals[name] = _column(parts, list(levels), breakdowns, barred)
    sessions = tables["session_findings"][[*ROOM_KEY, "status", "n_students"]].merge(rooms[[*ROOM_KEY, "district_id"]])
    if len(sessions):
        by_level = _levels(_counting_children_once(sessions), breakdowns)
        few = list(dict.fromkeys([*barred, *(cell for cell, rows in by_level.items() if _is_too_small(rows))]))
        for status in STATUSES:
            parts = _counting_children_once(sessions[sessions.status == status])
            totals[f"sessions_{status}"] = _column(parts, list(levels), breakdowns, few)
    # A count of no pairs must not read as an all-clear where none was judged.
    judged = tables["copying_rooms"].dropna(subset="pairs_flagged")[ROOM_KEY].merge(rooms, on=ROOM_KEY)
    for row, (name, level) in enumerate(levels):
        if (name, level) not in barred and not (judged[name].eq(level).any() if name in judged else len(judged)):
            totals.loc[row, "students_in_flagged_pairs"] = "not analysed"
    notes = ["" if cell in barred else low_note(low_tests(_sensitivities(rows))) for cell, rows in levels.items()]
    return totals.assign(note=notes) if any(notes) else totals


def _levels(rooms: pd.DataFrame, breakdowns: list[str]) -> dict[Cell, pd.DataFrame]:
    return {TOTAL: rooms} | {(name, level): rows for name in breakdowns for level, rows in rooms.groupby(name)}


def _counting_children_once(sessions: pd.DataFrame) -> pd.DataFrame:
    """A child sits several sessions, so only the students of a school's largest are surely different."""
    sessions = sessions.sort_values("n_students", ascending=False, kind="stable")
    return sessions.assign(students=sessions.n_students.mask(sessions.duplicated([*TEST, "school_id"]), 0))


def _sensitivities(rooms: pd.DataFrame) -> list[Row]:
    return records(rooms[[*TEST, "sensitivity"]].drop_duplicates())


def _is_too_small(rooms: pd.DataFrame) -> bool:
    largest = rooms.groupby(["year", "subject"]).students.agg(["size", "sum"]).max()
    return not (largest["size"] >= FEWEST_ROOMS and largest["sum"] >= FEWEST_STUDENTS)


def _column(parts: pd.DataFrame, cells: list[Cell], breakdowns: list[str], barred: list[Cell]) -> pd.Series:
    counts = {(name, level): n for name in breakdowns for level, n in parts[name].value_counts().items()}
    counts |= {TOTAL: len(parts)} if len(parts) else {}
    shown = publishable(parts, breakdowns, barred)
    is_safe = [cell not in barred and (cell in shown or cell not in counts) for cell in cells]
    return pd.Series([counts.get(cell, 0) for cell in cells], dtype=object).where(is_safe, WITHHELD)
