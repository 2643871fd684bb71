"""What a run did and found, for people and for schedulers. It names no student."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from pyspark.sql import Row

from scoreaudit.pipeline.fingerprints import Rows
from scoreaudit.warehouse.schema import TEST, Table, TestId
from scoreaudit.warehouse.store import Record, Warehouse
from scoreaudit.warehouse.tables.analysis import COVERAGE, DATA_FAULTS, ITEM_MODELS
from scoreaudit.warehouse.tables.groups import PROCTOR_FINDINGS
from scoreaudit.warehouse.tables.runs import FINDING_CHANGES, FINDING_COUNTS

MOST_FAULTS_LISTED = 200


@dataclass
class Findings:
    """Of the whole warehouse. A room or a session counts once for each test."""

    rooms_flagged: int = 0
    rooms_clear: int = 0
    rooms_not_analysed: dict[str, int] = field(default_factory=dict)  # by reason
    sessions_flagged: int = 0
    sessions_clear: int = 0
    sessions_not_analysed: dict[str, int] = field(default_factory=dict)  # by reason
    proctors: dict[str, int] = field(default_factory=dict)  # by status
    paper_flags: int = 0
    pairs_flagged: int = 0
    tests_covered: dict[str, int] = field(default_factory=dict)  # by detector
    tests_not_covered: dict[str, dict[str, int]] = field(default_factory=dict)  # by detector and reason
    data_faults: dict[str, int] = field(default_factory=dict)  # by kind
    warnings: list[str] = field(default_factory=list)


@dataclass
class Summary:
    run_id: str
    warehouse: str
    status: str = "running"
    seconds: dict[str, float] = field(default_factory=dict)  # by stage
    files: dict[str, int] = field(default_factory=dict)  # by state
    rows_read: int = 0
    rows_used: int = 0
    rows_set_aside: dict[str, int] = field(default_factory=dict)  # by reason
    rows_erased: int = 0
    rows_dropped: int = 0  # by files that replaced others
    ids_not_found: int = 0  # of those to erase
    settings_changed: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    tests_on_file: int = 0
    tests_analysed: int = 0
    changes: dict[str, int] = field(default_factory=dict)  # flags that are new, changed and withdrawn
    findings: Findings = field(default_factory=Findings)

    @classmethod
    def of(cls, run: Record) -> "Summary":
        values = json.loads(run["summary"])
        return replace(cls(**values), findings=Findings(**values["findings"]))


def count_changes(warehouse: Warehouse) -> dict[str, int]:
    return _count_by(warehouse, FINDING_CHANGES, "change")


def _count_by(warehouse: Warehouse, table: Table, name: str) -> dict[str, int]:
    return {row[0]: row[1] for row in sorted(warehouse.read(table).groupBy(name).count().collect())}


def describe_tests(warehouse: Warehouse, tests: Rows, detectors: Sequence[str]) -> Findings:
    """What ran on the tests, and what to beware of."""
    unconverged = warehouse.records(ITEM_MODELS, lambda rows: rows.where("NOT converged").drop("parameters"))
    faults = warehouse.records(DATA_FAULTS)
    found = Findings(
        data_faults=dict(Counter(sorted(row["kind"] for row in faults)).most_common()),
        warnings=_provisional_tests(tests) + _unconverged_fits(unconverged) + fault_lines(faults)[:MOST_FAULTS_LISTED],
    )
    coverage = [(row["detector"], row["reason"]) for row in warehouse.records(COVERAGE) if row["detector"] in detectors]
    for (detector, reason), count in Counter(sorted(coverage, key=repr)).most_common():
        if reason is None:
            found.tests_covered[detector] = count
        else:
            found.tests_not_covered.setdefault(detector, {})[reason] = count
    return found


def with_counts(warehouse: Warehouse, found: Findings) -> Findings:
    totals: Counter[tuple[str, str]] = Counter()
    not_analysed: dict[str, Counter[str]] = defaultdict(Counter)
    for row in warehouse.records(FINDING_COUNTS):
        totals[row["kind"], row["status"]] += row["n"]
        if row["status"] == "not_analysed":
            not_analysed[row["kind"]][row["reason"]] += row["n"]
    has_sessions = any(kind == "session" for kind, _ in totals)
    return replace(
        found,
        rooms_flagged=totals["room", "flagged"],
        rooms_clear=totals["room", "clear"],
        rooms_not_analysed=dict(not_analysed["room"].most_common()),
        sessions_flagged=totals["session", "flagged"],
        sessions_clear=totals["session", "clear"],
        sessions_not_analysed=dict(not_analysed["session"].most_common()),
        proctors=_count_by(warehouse, PROCTOR_FINDINGS, "status") if has_sessions else {},
        paper_flags=totals["paper", "flagged"],
        pairs_flagged=totals["pair", "flagged"],
    )


def _provisional_tests(tests: Rows) -> list[str]:
    return [
        f"{test} is provisional: it has {row['n_students']:,} students, where {row['usual_students']:,} are usual."
        for test, row in tests.items()
        if row["provisional"]
    ]


def _unconverged_fits(models: Sequence[Record]) -> list[str]:
    return sorted(
        f"{TestId(*map(row.__getitem__, TEST))}: the model `{row['model']}` had not converged after "
        f"{row['iterations']} iterations. Check the key and the answers before you rely on this test's findings."
        for row in models
    )


def fault_lines(faults: Iterable[Record | Row]) -> list[str]:
    """Rows of `data_faults`, in words. Those of whole tests come first."""
    lines = []
    for row in faults:
        test, school, room = TestId(*map(row.__getitem__, TEST)), row["school_id"], row["classroom_id"]
        place = f"{test}{school and f', school {school}'}{room and f', room {room}'}"
        lines.append((school != "", -row["n_left_out"] * (school == ""), f"{place}: {row['detail']}"))
    return [line for *_, line in sorted(lines)]
