"""The first page."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from scoreaudit.report import plots
from scoreaudit.report.findings import all_findings
from scoreaudit.report.names import name_of_test
from scoreaudit.report.pages.finding_changes import flag_changes
from scoreaudit.report.runs import is_first
from scoreaudit.report.sensitivity import low_tests
from scoreaudit.report.sentences import group_result
from scoreaudit.report.site import Site
from scoreaudit.report.source import ROOM_KEY, RoomId, Row, Tables
from scoreaudit.report.words import ALL_DETECTOR_NAMES
from scoreaudit.warehouse.schema import TEST, records

STATUSES = ["flagged", "clear", "not_analysed"]
BREAKDOWNS = {"year": "Year", "grade": "Grade", "subject": "Subject", "district_id": "District"}
GROUPS = ("school", "teacher", "district")
PAPER_CUTOFF = 0.95


def overview_page(site: Site) -> str:
    contents = site.contents
    tables, rooms = contents.tables, contents.tables["classroom_findings"]
    pairs, sessions = tables["copying_rooms"], tables["session_findings"]
    groups = GROUPS if sessions.empty else (*GROUPS, "proctor")
    with_pairs = rooms.merge(pairs[[*ROOM_KEY, "pairs_flagged"]], on=ROOM_KEY, how="left")
    districts = [
        group_result(f"District {row['district_id']}", row, "")
        for row in contents.rows("district_findings")
        if row["status"] == "flagged" or contents.district is not None
    ]
    return site.render(
        "overview.html",
        root="",
        years=sorted({*rooms.year.agg(["min", "max"])}) if len(rooms) else [],
        n_tests=len(rooms[TEST].drop_duplicates()),
        n_schools=rooms.school_id.nunique(),
        totals=_by_status(rooms),
        sessions=_by_status(sessions),
        false_sessions=sessions.false_flags.sum(),
        false_rooms=rooms.false_flags.sum(),
        pairs_judged=pairs.pairs_tested[pairs.pairs_flagged.notna()].sum() / 2,
        pairs_flagged=sum(len(cluster.pairs) for cluster in site.clusters),
        false_pairs=pairs.false_flags.sum(),
        leaks_checked=bool(contents.rows("coverage", detector="preknowledge", analysed=True)),
        leaks_flagged=len(tables["preknowledge"]),
        curve_rooms=tables["prevalence_curve"].groupby("score_cutoff").n_rooms.sum().max(),
        groups={kind: _by_status(tables[f"{kind}_findings"]) for kind in groups},
        group_reasons={
            kind: min(tables[f"{kind}_findings"].reason, default=f"no findings by {kind} are on file").replace(
                "its", "their"
            )
            for kind in groups
        },
        provisional=_test_names(tables["analysed_tests"][tables["analysed_tests"].provisional.eq(True)]),
        low_tests=low_tests(contents.rows("classroom_findings") + contents.rows("session_findings")),
        tests={"Rooms": _sensitivities(rooms), "Sessions": _sensitivities(sessions)},
        shared_patterns=list(site.shared_patterns.values()),
        is_first_run=is_first(contents.runs),
        changes=flag_changes(site),
        findings=all_findings(site),
        requested=[contents.finding(room) for room in contents.shown if contents.finding(room)["status"] != "flagged"],
        paper_rule=[(contents.finding(RoomId.of(row)), row["mode"]) for row in contents.rows("paper_rule")],
        breakdowns={
            title: _flags_by(with_pairs, sessions, name)
            for name, title in BREAKDOWNS.items()
            if rooms[name].notna().any()
        },
        districts=districts,
        coverage=_coverage(tables["coverage"]),
        unanalysed={"room": _why_not(rooms), "session": _why_not(sessions)},
        facts=contents.rows("clock_facts"),
        drifted=_drifted(tables["item_drift"]),
        rejected=tables["rejected"].groupby("reason").n_rows.sum().sort_values(ascending=False).to_dict(),
        faults=records(tables["data_faults"].sort_values("school_id", key=lambda ids: ids != "", kind="stable")),
        doubted_keys=_doubted_keys(tables["item_parameters"]),
        prevalence=prevalence_lines(tables["prevalence"], contents.district),
        figure_two=plots.figure_two(tables["prevalence_curve"], PAPER_CUTOFF),
        calibration=_calibration(tables),
    )


def prevalence_lines(prevalence: pd.DataFrame, district: str | None = None) -> list[Row]:
    """The mixture estimate and the paper's, per test and in any subject, for the state or one district."""
    rows = prevalence if district is not None else prevalence[prevalence.breakdown.isna()]
    at_cutoff = np.isclose(rows[["answers_cutoff", "score_cutoff"]].astype(float), PAPER_CUTOFF).all(axis=1)
    rows = rows[(rows.method == "mixture") | ((rows.method == "paper") & at_cutoff)]
    return records(rows.sort_values(["method", "unit"], ascending=[True, False]))


def _by_status(findings: pd.DataFrame) -> dict[str, int]:
    return {status: int((findings.status == status).sum()) for status in STATUSES}


def _sensitivities(findings: pd.DataFrame) -> list[Row]:
    return records(
        findings.groupby(TEST, as_index=False).agg(n=("p_value", "count"), sensitivity=("sensitivity", "min"))
    )


def _why_not(findings: pd.DataFrame) -> list[tuple[str, int]]:
    return Counter(
        reason.partition(";")[0] for reason in findings.reason[findings.status == "not_analysed"]
    ).most_common()


def _drifted(items: pd.DataFrame) -> list[tuple[str, list[str]]]:
    named = items.assign(words=[f"{item} ({way})" for item, way in zip(items.item_id, items.direction, strict=True)])
    return [(name_of_test(*test), sorted(rows.words)) for test, rows in named.groupby(TEST)]


def _flags_by(rooms: pd.DataFrame, sessions: pd.DataFrame, name: str) -> list[Row]:
    levels = rooms[name].fillna("not given")
    counts = rooms.groupby([levels, "status"]).size().unstack(fill_value=0)
    counts = counts.reindex(columns=STATUSES, fill_value=0).rename_axis(index="level", columns=None)
    counts["pairs"] = rooms.pairs_flagged.astype(float).groupby(levels).sum(min_count=1) / 2
    judged = sessions[sessions.status != "not_analysed"]
    counts["sessions"] = judged.status.eq("flagged").groupby(judged[name].fillna("not given")).sum()
    counts["analysed"] = counts.flagged + counts.clear
    return records(counts.assign(share=counts.flagged / counts.analysed).reset_index())


def _coverage(coverage: pd.DataFrame) -> list[dict[str, Any]]:
    lines = []
    for detector, name in ALL_DETECTOR_NAMES.items():
        rows = coverage[coverage.detector == detector]
        skipped = rows[~rows.analysed.astype(bool)]
        reasons = [(reason, _test_names(tests)) for reason, tests in skipped.groupby("reason")]
        lines.append({"check": name, "ran": len(rows) - len(skipped), "reasons": reasons, "on_file": len(rows)})
    return lines


def _doubted_keys(items: pd.DataFrame) -> list[tuple[str, list[str]]]:
    doubted = items[items.suspect_key.notna()]
    return [(name_of_test(*test), sorted(rows.item_id)) for test, rows in doubted.groupby(TEST)]


def _calibration(tables: Tables) -> dict[str, list[Row]]:
    """Summed over tests. Cheating adds about the same number at every level, so the gap is what to read."""
    sums = tables["calibration"].groupby(["detector", "level"], as_index=False)[["expected", "observed"]].sum()
    sums = sums.assign(excess=sums.observed - sums.expected).sort_values("level", ascending=False)
    names = ALL_DETECTOR_NAMES | {"sessions": "Sessions"}
    return {name: records(rows) for key, name in names.items() if len(rows := sums[sums.detector == key])}


def _test_names(rows: pd.DataFrame) -> list[str]:
    return [name_of_test(*test) for test in rows[TEST].itertuples(index=False)]
