"""The first page."""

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
from scoreaudit.report.words import DETECTOR_NAMES
from scoreaudit.warehouse.schema import TEST, records

STATUSES = ["flagged", "clear", "not_analysed"]
BREAKDOWNS = {"year": "Year", "grade": "Grade", "subject": "Subject", "district_id": "District"}
GROUPS = ("school", "teacher", "district")
PAPER_CUTOFF = 0.95


def overview_page(site: Site) -> str:
    contents = site.contents
    tables, rooms = contents.tables, contents.tables["classroom_findings"]
    unanalysed = rooms[rooms.status == "not_analysed"]
    pairs = tables["copying_rooms"]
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
        totals=rooms.status.value_counts().reindex(STATUSES, fill_value=0).to_dict(),
        false_rooms=rooms.false_flags.sum(),
        pairs_judged=pairs.pairs_tested[pairs.pairs_flagged.notna()].sum() / 2,
        pairs_flagged=sum(len(cluster.pairs) for cluster in site.clusters),
        false_pairs=pairs.false_flags.sum(),
        leaks_checked=bool(contents.rows("coverage", detector="preknowledge", analysed=True)),
        leaks_flagged=len(tables["preknowledge"]),
        curve_rooms=tables["prevalence_curve"].groupby("score_cutoff").n_rooms.sum().max(),
        groups={
            kind: tables[f"{kind}_findings"].status.value_counts().reindex(STATUSES, fill_value=0).to_dict()
            for kind in GROUPS
        },
        group_reasons={
            kind: min(tables[f"{kind}_findings"].reason, default=f"no findings by {kind} are on file").replace(
                "its", "their"
            )
            for kind in GROUPS
        },
        provisional=_test_names(tables["analysed_tests"][tables["analysed_tests"].provisional.eq(True)]),
        low_tests=low_tests(contents.rows("classroom_findings")),
        tests=records(
            rooms.groupby(TEST, as_index=False).agg(n=("p_value", "count"), sensitivity=("sensitivity", "min"))
        ),
        shared_patterns=list(site.shared_patterns.values()),
        is_first_run=is_first(contents.runs),
        changes=flag_changes(site),
        findings=all_findings(site),
        requested=[contents.finding(room) for room in contents.shown if contents.finding(room)["status"] != "flagged"],
        paper_rule=[(contents.finding(RoomId.of(row)), row["mode"]) for row in contents.rows("paper_rule")],
        breakdowns={
            title: _flags_by(with_pairs, name) for name, title in BREAKDOWNS.items() if rooms[name].notna().any()
        },
        districts=districts,
        coverage=_coverage(tables["coverage"]),
        unanalysed=unanalysed.reason.str.partition(";")[0].value_counts().items() if len(unanalysed) else [],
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


def _flags_by(rooms: pd.DataFrame, name: str) -> list[Row]:
    levels = rooms[name].fillna("not given")
    counts = rooms.groupby([levels, "status"]).size().unstack(fill_value=0)
    counts = counts.reindex(columns=STATUSES, fill_value=0).rename_axis(index="level", columns=None)
    counts["pairs"] = rooms.pairs_flagged.astype(float).groupby(levels).sum(min_count=1) / 2
    counts["analysed"] = counts.flagged + counts.clear
    return records(counts.assign(share=counts.flagged / counts.analysed).reset_index())


def _coverage(coverage: pd.DataFrame) -> list[dict[str, Any]]:
    lines = []
    for detector, name in DETECTOR_NAMES.items():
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
    return {name: records(rows) for key, name in DETECTOR_NAMES.items() if len(rows := sums[sums.detector == key])}


def _test_names(rows: pd.DataFrame) -> list[str]:
    return [name_of_test(*test) for test in rows[TEST].itertuples(index=False)]
