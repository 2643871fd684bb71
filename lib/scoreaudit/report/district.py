"""Cut a report's rows down to one district's. A table with no rule here comes out empty."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from scoreaudit.errors import InputError
from scoreaudit.report.evidence import RoomEvidence
from scoreaudit.report.gathering import WarehouseSource
from scoreaudit.report.source import ROOM_KEY, RoomId, Tables
from scoreaudit.warehouse.schema import TEST

STUDENT_COLUMNS = ("student_id", "other_student_id", "copier_id", "source_id")
# As in "the test has 25 rooms" and "12 students could be tested".
_STATEWIDE_COUNT = re.compile(r"^\d[\d,]*|(?<=test has )\d[\d,]*|(?<=(?P<many>would store) )\d[\d,]*")
_HOW_USUAL = re.compile(r"\s*This is so (in|of) [\d,]+ of the test's .*")  # the end of a fact from the clock


def district_rooms(findings: pd.DataFrame, district: str) -> pd.DataFrame:
    rooms = findings[findings.district_id == district]
    if rooms.empty:
        known = sorted(findings.district_id.dropna().unique())
        hint = f"Its districts are written like {known[0]!r}" if known else "Its input has no district_id"
        raise InputError(f"--district {district}: the warehouse has no room in this district. {hint}.")
    return rooms


def only_district(tables: Tables, rooms: pd.DataFrame, district: str) -> Tables:
    """rooms: the district's rows of `classroom_findings`."""

    def sharing(*names: str) -> Callable[[pd.DataFrame], pd.DataFrame]:
        return lambda rows: rows[_index(rows, names).isin(_index(rooms, names))]

    def wholly_inside(
        name: str, own: pd.DataFrame = rooms, size: str = "n_rooms"
    ) -> Callable[[pd.DataFrame], pd.DataFrame]:
        """A group with rooms or sessions in another district too has a finding that rests on those."""
        counts = own[name].value_counts()
        return lambda rows: rows[(rows.district_id == district) & (rows[size] <= rows[name].map(counts).astype(float))]

    sessions = sharing(*ROOM_KEY)(tables["session_findings"])
    sessions = sessions[sessions.district_id.isna() | (sessions.district_id == district)]
    rules: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
        "coverage": sharing(*TEST),
        "analysed_tests": lambda rows: sharing(*TEST)(rows)[[*TEST, "provisional"]],
        "finding_changes": sharing("district_id"),
        "data_faults": lambda rows: pd.concat(
            [_in_brief(sharing(*TEST)(rows[rows.school_id == ""])), sharing(*ROOM_KEY)(rows)]
        ),
        "item_parameters": sharing(*TEST),
        "shared_patterns": lambda rows: sharing(*TEST, "shared_pattern")(rows)[[*TEST, "shared_pattern", "items"]],
        "gain_schools": sharing(*TEST, "school_id"),
        "participation": sharing(*TEST, "school_id"),
        "school_findings": wholly_inside("school_id"),
        "teacher_findings": wholly_inside("teacher_id"),
        "proctor_findings": wholly_inside("proctor_id", sessions, "n_sessions"),
        "session_findings": lambda _: sessions,
        "clock_facts": lambda rows: sharing(*ROOM_KEY)(rows.replace({"detail": _HOW_USUAL}, "", regex=True)),
        "item_drift": lambda rows: sharing(*TEST)(rows)[[*TEST, "item_id", "direction"]],
        "district_findings": sharing("district_id"),
        "rejected": sharing("district_id"),
        "prevalence": lambda rows: rows[(rows.breakdown == "district") & (rows.level == district)],
    }
    kept = {}
    for name, rows in tables.items():
        rule = rules.get(name, sharing(*ROOM_KEY) if set(ROOM_KEY) <= set(rows) else lambda rows: rows[:0])
        kept[name] = _without_statewide_counts(rule(rows))
    return kept


def only_own_students(
    tables: Tables, evidence: Mapping[RoomId, RoomEvidence], source: WarehouseSource, district: str
) -> tuple[Tables, dict[RoomId, RoomEvidence]]:
    """Leave out another district's children who sat in these rooms, and scores that were earned elsewhere."""
    named = [rows[name] for rows in tables.values() for name in STUDENT_COLUMNS if name in rows]
    sat = source.sittings(
        {
            str(one)
            for ids in [*named, *(room.student_ids for room in evidence.values())]
            for one in pd.Series(ids).dropna()
        }
    )
    at_home = sat.district_id.isna() & sat.school_id.isin(tables["classroom_findings"].school_id)
    own = set(_index(sat[(sat.district_id == district) | at_home], ("student_id", "year", "subject")))
    others = set(_index(sat, ("student_id", "year", "subject"))) - own
    tables = dict(tables)
    for name in tables:
        for column in set(STUDENT_COLUMNS) & set(tables[name]):
            rows = tables[name]
            tables[name] = rows[~_index(rows, (column, "year", "subject")).isin(others)]
    kept = {}
    for room, sheets in evidence.items():
        years = (room.year - 1, room.year, room.year + 1)
        is_own = np.array([[(student, year, room.subject) in own for year in years] for student in sheets.student_ids])
        kept[room] = replace(sheets, scores=np.where(is_own, sheets.scores, np.nan)).take(is_own[:, 1])
    return tables, kept


def _in_brief(faults: pd.DataFrame) -> pd.DataFrame:
    """Of a whole test's faults, those that left students out, without the state's figures."""
    return faults[faults.n_left_out > 0].assign(detail="the key does not fit the answers.", n_left_out=None)


def _index(rows: pd.DataFrame, names: tuple[str, ...]) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(rows[list(names)])


def _without_statewide_counts(rows: pd.DataFrame) -> pd.DataFrame:
    def reworded(words: object) -> object:
        if not isinstance(words, str):
            return words
        return _STATEWIDE_COUNT.sub(lambda found: "too many" if found["many"] else "too few", words)

    return rows.assign(**{name: rows[name].map(reworded) for name in ("reason", "note") if name in rows})
