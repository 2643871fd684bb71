"""Every pooled result, in two steps: sums over the rooms of some whole schools, then the tables from all such sums."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pandas as pd

from scoreaudit.detectors.base import Frames
from scoreaudit.detectors.pooled import curve, finding_changes, groups, participation, prevalence
from scoreaudit.detectors.pooled.topics import topic_checks
from scoreaudit.settings import Settings
from scoreaudit.warehouse.schema import ROOM, TEST
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_FINDINGS, CLASSROOM_MEASURES, CLASSROOMS
from scoreaudit.warehouse.tables.copying import COPYING_PAIRS
from scoreaudit.warehouse.tables.groups import PROCTOR_FINDINGS
from scoreaudit.warehouse.tables.inputs import ITEMS
from scoreaudit.warehouse.tables.research import PREVALENCE, PREVALENCE_CURVE, TOPIC_CHECKS
from scoreaudit.warehouse.tables.runs import FINDING_CHANGES, FINDING_COUNTS, FINDING_HISTORY
from scoreaudit.warehouse.tables.sessions import SESSION_FINDINGS
from scoreaudit.warehouse.tables.signals import PARTICIPATION

NEEDED_COLUMNS = {
    CLASSROOM_FINDINGS: [*groups.ROOM_FACTS, "reason", "pattern", "q_value", "p_with_sessions", "suspect_items"],
    CLASSROOM_MEASURES: [*TEST, *ROOM, "answers_rank", "score_rank", "mode", "paper_flag"],
    CLASSROOMS: [*participation.SCHOOL_TEST, "n_students", "n_scored"],
    COPYING_PAIRS: [*TEST, *ROOM, "copier_id", "source_id", "direction", "q_value"],  # flagged pairs, once each
    FINDING_HISTORY: FINDING_HISTORY.names,
    ITEMS: [*TEST, "item_id", "status", "topic"],
    SESSION_FINDINGS: [*groups.SESSION_FACTS, "session_id", "reason", "pattern", "q_value"],
}
POOLED_TABLES = {
    table.name: table
    for table in (
        *(PREVALENCE, PREVALENCE_CURVE, TOPIC_CHECKS, PARTICIPATION, FINDING_COUNTS, FINDING_CHANGES),
        *groups.TABLES.values(),
        PROCTOR_FINDINGS,
    )
}


@dataclass(frozen=True)
class Pooled:
    sum_up: Callable[[Frames], Frames]  # is given the needed columns, by table
    combine: Callable[[Frames], Frames] = lambda sums: sums
    by_test: bool = False  # whether each test's sums are combined apart


def pooled_results(settings: Settings, n_subjects: int) -> list[Pooled]:
    def of_method(method: prevalence.Method) -> Pooled:
        return Pooled(
            lambda tables: {"sums": prevalence.school_sums(method, _rooms(tables), n_subjects)},
            lambda frames: {PREVALENCE.name: prevalence.estimates(method, frames["sums"], settings)},
        )

    def of_kind(kind: str) -> Pooled:
        def sum_up(tables: Frames) -> Frames:
            rooms = tables[CLASSROOM_FINDINGS.name]
            return groups.yearly_sums(rooms if kind == "teacher" else groups.with_sessions(rooms), kind)

        return Pooled(sum_up, partial(groups.group_findings, kind=kind, settings=settings))

    proctors = Pooled(
        lambda tables: groups.proctor_sums(tables[SESSION_FINDINGS.name]),
        partial(groups.proctor_findings, settings=settings),
    )
    ranks = Pooled(
        lambda tables: {"sums": curve.cell_sums(tables[CLASSROOM_MEASURES.name])},
        lambda frames: {PREVALENCE_CURVE.name: curve.prevalence_curve(frames["sums"])},
    )
    enrolment = Pooled(
        lambda tables: {"sums": participation.school_years(tables[CLASSROOMS.name])},
        lambda frames: {PARTICIPATION.name: participation.participation(frames["sums"], settings.gains.min_students)},
        by_test=True,
    )
    return [
        *map(of_method, prevalence.METHODS),
        *map(of_kind, groups.TABLES),
        proctors,
        ranks,
        Pooled(_of_flags),
        Pooled(_counts, _totals),
        *([enrolment] if "gains" in settings.detectors else []),
    ]


def _rooms(tables: Frames) -> pd.DataFrame:
    if "rooms" not in tables:
        findings = groups.with_sessions(tables[CLASSROOM_FINDINGS.name])[[*TEST, *ROOM, "district_id", "p_value"]]
        tables["rooms"] = findings.merge(tables[CLASSROOM_MEASURES.name], on=[*TEST, *ROOM], how="left")
    return tables["rooms"]


def _of_flags(tables: Frames) -> Frames:
    rooms = tables[CLASSROOM_FINDINGS.name]
    flagged = rooms[rooms.status == "flagged"].dropna(subset="suspect_items")
    sessions, pairs, history = (tables[table.name] for table in (SESSION_FINDINGS, COPYING_PAIRS, FINDING_HISTORY))
    changes = finding_changes.finding_changes(rooms, sessions, pairs, history)
    return {FINDING_CHANGES.name: changes, TOPIC_CHECKS.name: topic_checks(flagged, tables[ITEMS.name])}


def _counts(tables: Frames) -> Frames:
    def by_status(kind: str, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[[*TEST, "status"]].assign(kind=kind, reason=rows.reason.where(rows.status == "not_analysed"))

    measures = tables[CLASSROOM_MEASURES.name]
    kinds = [
        by_status("room", tables[CLASSROOM_FINDINGS.name]),
        by_status("session", tables[SESSION_FINDINGS.name]),
        measures.loc[measures.paper_flag.eq(True), TEST].assign(kind="paper", status="flagged"),
        tables[COPYING_PAIRS.name][TEST].assign(kind="pair", status="flagged"),
    ]
    return _totals({FINDING_COUNTS.name: pd.concat(kinds).assign(n=1)})


def _totals(frames: Frames) -> Frames:
    totals = frames[FINDING_COUNTS.name].groupby([*TEST, "kind", "status", "reason"], dropna=False).n.sum()
    return {FINDING_COUNTS.name: totals.reset_index().astype({"reason": object})}
