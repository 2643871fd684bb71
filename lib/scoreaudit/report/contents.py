"""Decide which pages a report has, and fetch what they need."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from scoreaudit.errors import InputError
from scoreaudit.report.district import district_rooms, only_district, only_own_students
from scoreaudit.report.evidence import RoomEvidence
from scoreaudit.report.gathering import WarehouseSource
from scoreaudit.report.odds import with_longest_odds
from scoreaudit.report.runs import Run, is_first, latest, read_runs
from scoreaudit.report.source import ROOM_KEY, RoomId, Row, SessionId, Tables, grouped
from scoreaudit.report.words import UNUSUAL_BELOW
from scoreaudit.warehouse.schema import TEST, records

WHOLE_TABLES = (
    *("runs", "analysed_tests", "classroom_findings", "coverage", "calibration", "copying_rooms", "item_parameters"),
    *("prevalence", "prevalence_curve", "gain_schools", "participation", "data_faults"),
    *("school_findings", "district_findings", "teacher_findings", "shared_patterns"),
    *("session_findings", "proctor_findings", "clock_facts"),
)
FLAGGED_ROW_TABLES = ("copying_pairs", "preknowledge", "classroom_measures", "item_drift")
SHOWN_ROOM_TABLES = (
    *("classrooms", "classroom_measures", "tampering_students", "topic_checks", "retest_rooms"),
    *("change_rooms", "change_students", "gain_rooms", "person_fit", "timing", "timing_pairs"),
)
TYPICAL_P = (0.3, 0.7)
_ORDER = (*ROOM_KEY, "district_id", "teacher_id", "session_id", "proctor_id", "detector", "level", "detail")


@dataclass(frozen=True)
class Contents:
    """Tables of students hold only the flagged ones, or those of the rooms shown. Real ids are still in them."""

    tables: Tables
    runs: dict[str, Run]
    district: str | None
    shown: list[RoomId]
    typical: dict[RoomId, RoomId]
    evidence: dict[RoomId, RoomEvidence]
    _indexes: dict[tuple, dict[tuple, list[Row]]] = field(default_factory=dict)

    def rows(self, table: str, **equal: object) -> list[Row]:
        """The table's rows that have these values."""
        if (table,) not in self._indexes:
            self._indexes[table,] = {(): records(self.tables[table])}
        if (table, *equal) not in self._indexes:
            self._indexes[table, *equal] = grouped(self._indexes[table,][()], *equal)
        return self._indexes[table, *equal].get(tuple(equal.values()), [])

    def row(self, table: str, **equal: object) -> Row | None:
        return next(iter(self.rows(table, **equal)), None)

    def finding(self, room: RoomId) -> Row:
        return self.rows("classroom_findings", **room._asdict())[0]

    def staff_finding(self, kind: str, row: Row) -> Row | None:
        """Of the row's `teacher` or `proctor`."""
        return self.row(f"{kind}_findings", **self.staff_key(kind, row))

    def staff_key(self, kind: str, row: Row) -> Row:
        is_statewide = self.latest_run.settings.groups.teacher_ids == "statewide"
        return {name: row[name] for name in (f"{kind}_id", *(() if is_statewide else ("school_id",)))}

    def run_of(self, row: Row) -> Run:
        return self.runs.get(row["run_id"]) or Run(row["run_id"])

    def is_provisional(self, room: RoomId) -> bool:
        return bool(self.row("analysed_tests", **room.test._asdict(), provisional=True))

    @cached_property
    def has_page(self) -> set[RoomId]:
        return set(self.shown)

    @cached_property
    def sessions(self) -> dict[SessionId, Row]:
        """Those that have a page."""
        return {SessionId.of(row): row for row in self.rows("session_findings", status="flagged")}

    @cached_property
    def latest_run(self) -> Run:
        return latest(self.runs)


def gather_contents(source: WarehouseSource, district: str | None = None, requested: Sequence[str] = ()) -> Contents:
    """requested: rooms to give a page whether flagged or not, as `choose_rooms` reads them."""
    tables, runs = read_summary(source)
    rooms = tables["classroom_findings"]
    if district is not None:
        rooms = district_rooms(rooms, district)
    shown = room_ids(rooms[(rooms.status == "flagged") | choose_rooms(rooms, requested)])
    # In a first run every flag is new, which the list of findings says already.
    tables |= source.read(["finding_changes"], [] if is_first(runs) else None)
    flagged = tables["session_findings"].query("status == 'flagged'")
    tables |= source.read(["session_students"], [SessionId.of(row) for row in records(flagged)])
    return _with_details(source, tables, runs, rooms, shown, district)


def gather_room(source: WarehouseSource, room: RoomId) -> Contents:
    """One room and its flagged pairs, for a notebook."""
    tables, runs = read_summary(source)
    rooms, pairs = tables["classroom_findings"], tables["copying_pairs"]
    if room not in room_ids(rooms):
        raise InputError(f"{'/'.join(map(str, room))}: there is no such room in `classroom_findings`.")
    own = pairs.loc[(pairs[ROOM_KEY] == list(room)).all(axis=1), [*TEST, "cluster"]].drop_duplicates()
    tables |= source.read(["session_students"], []) | {"copying_pairs": pairs.merge(own)}
    return _with_details(source, tables, runs, rooms, [room], None)


def _with_details(
    source: WarehouseSource,
    tables: Tables,
    runs: dict[str, Run],
    rooms: pd.DataFrame,
    shown: list[RoomId],
    district: str | None,
) -> Contents:
    tables = tables | source.read(SHOWN_ROOM_TABLES, shown)
    if district is not None:
        tables = only_district(tables, rooms, district)
    tables |= with_longest_odds(tables)  # after the cut, or an extract's odds would tell the state's counts
    typical = typical_rooms(rooms, shown)
    named: dict[RoomId, set[str]] = {}
    for table, column in (("copying_pairs", "copier_id"), ("session_students", "student_id")):
        for row in records(tables[table]):
            named.setdefault(RoomId.of(row), set()).add(row[column])
    evidence = source.evidence({**named, **dict.fromkeys([*shown, *typical.values()])})
    if district is not None:
        tables, evidence = only_own_students(tables, evidence, source, district)
    source.require_unchanged(latest(runs).run_id)
    return Contents(tables, runs, district, shown, typical, evidence)


def read_summary(source: WarehouseSource) -> tuple[Tables, dict[str, Run]]:
    """All that the overview needs, in an order that does not depend on how the warehouse stores it."""
    tables = source.read(WHOLE_TABLES) | source.flagged(FLAGGED_ROW_TABLES) | {"rejected": source.rejected()}
    tables["paper_rule"] = tables.pop("classroom_measures")[[*ROOM_KEY, "mode"]]
    runs = read_runs(tables.pop("runs"))
    for name, rows in tables.items():
        keys = [key for key in _ORDER if key in rows]
        tables[name] = rows.sort_values(keys, ignore_index=True)
    settings = latest(runs).settings
    rooms, pairs = _with_districts(tables["classroom_findings"]), tables["copying_rooms"]
    tables["classroom_findings"] = rooms.assign(
        reason=_reasons(rooms),
        false_flags=_false_flags(
            rooms, rooms.status == "flagged", rooms.p_value.notna(), settings.tampering.false_discovery_rate
        ),
    )
    sessions = tables["session_findings"]
    tables["session_findings"] = sessions.assign(
        false_flags=_false_flags(
            sessions,
            sessions.status == "flagged",
            sessions.status != "not_analysed",
            settings.tampering.false_discovery_rate,
        )
    )
    judged = pairs.pairs_tested.where(pairs.pairs_flagged.notna(), 0)
    tables["copying_rooms"] = pairs.assign(
        false_flags=_false_flags(pairs, pairs.pairs_flagged / 2, judged, settings.copying.false_discovery_rate)
    )
    return tables, runs


def choose_rooms(rooms: pd.DataFrame, requested: Sequence[str]) -> np.ndarray:
    """Each request is SCHOOL, SCHOOL/ROOM or YEAR/GRADE/SUBJECT/SCHOOL/ROOM. Names may hold slashes themselves."""
    chosen = np.zeros(len(rooms), bool)
    if not requested:
        return chosen
    room = rooms.school_id + "/" + rooms.classroom_id
    test = rooms.year.astype(str) + "/" + rooms.grade.astype(str) + "/" + rooms.subject + "/"
    names = [each.str.rstrip("/") for each in (rooms.school_id, room, test + rooms.school_id, test + room)]
    for request in requested:
        found = np.any([each == request.strip().rstrip("/") for each in names], axis=0)
        if not found.any():
            raise InputError(
                f"--room {request}: there is no such room. Write SCHOOL, SCHOOL/ROOM or "
                f"YEAR/GRADE/SUBJECT/SCHOOL/ROOM, such as {names[-1].iloc[0]}."
            )
        chosen |= found
    return chosen


def typical_rooms(rooms: pd.DataFrame, shown: Collection[RoomId]) -> dict[RoomId, RoomId]:
    """For each, the room of its test that is most like it in size and achievement, among those of middling evidence."""
    wanted, tests, typical = set(shown), {room.test for room in shown}, {}
    for test, rows in rooms[rooms.p_value.notna()].groupby(TEST):
        if test not in tests:
            continue
        ids, is_clear = room_ids(rows), (rows.status == "clear").to_numpy()
        traits = np.column_stack([2 * np.log(rows.n_students), rows.achievement.fillna(0)])
        not_middling = 10 * np.abs(rows.p_value - rows.p_value.clip(*TYPICAL_P)).to_numpy()
        for number in np.flatnonzero([room in wanted for room in ids]):
            distance = np.where(is_clear, np.abs(traits - traits[number]).sum(axis=1) + not_middling, np.inf)
            distance[number] = np.inf
            if np.isfinite(distance.min()):
                typical[ids[number]] = ids[distance.argmin()]
    return typical


def room_ids(rows: pd.DataFrame) -> list[RoomId]:
    return [RoomId(*room) for room in rows[ROOM_KEY].itertuples(index=False)]


def _with_districts(rooms: pd.DataFrame) -> pd.DataFrame:
    """A history of scores often names no district. Its rooms go with their school's, if that has only ever had one."""
    districts = rooms.groupby("school_id").district_id
    only_one = districts.first()[districts.nunique() == 1]
    return rooms.assign(district_id=rooms.district_id.where(rooms.district_id.notna(), rooms.school_id.map(only_one)))


def _reasons(rooms: pd.DataFrame) -> pd.Series:
    """An older run wrote "no sign" for every room that it did not flag."""
    reworded = rooms.reason.str.replace("no sign of tampering", "unusual, but not enough for a flag")
    return rooms.reason.mask(rooms.p_value < UNUSUAL_BELOW, reworded)


def _false_flags(rooms: pd.DataFrame, flags: pd.Series, tested: pd.Series, rate: float) -> pd.Series:
    """Each room's share of the false flags to expect.

    Under Benjamini and Hochberg's rule an honest room is flagged if its p is under rate x (other flags + 1) / tested.
    So a test brings up to rate x (flags + 1) false ones; the 1 is what counts where nobody cheats.
    """
    counts = pd.DataFrame({"flags": flags, "tested": tested}).astype(float).fillna(0)
    totals = counts.groupby([rooms[name] for name in TEST]).transform("sum")
    return (rate * (totals["flags"] + 1) * counts.tested / totals.tested).fillna(0)
