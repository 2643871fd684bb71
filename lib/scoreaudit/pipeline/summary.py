"""What a run did and found, for people and for schedulers. It names no student."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from scoreaudit.pipeline.fingerprints import Rows
from scoreaudit.stages.changes import Flag
from scoreaudit.warehouse.schema import TEST, TestId
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.analysis import COVERAGE
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_FINDINGS, CLASSROOM_MEASURES
from scoreaudit.warehouse.tables.item_parameters import ITEM_PARAMETERS


@dataclass
class Findings:
    """Of the whole warehouse. A room counts once for each test."""

    rooms_flagged: int = 0
    rooms_clear: int = 0
    rooms_not_analysed: dict[str, int] = field(default_factory=dict)  # by reason
    paper_flags: int = 0
    pairs_flagged: int = 0
    tests_covered: dict[str, int] = field(default_factory=dict)  # by detector
    tests_not_covered: dict[str, dict[str, int]] = field(default_factory=dict)  # by detector and reason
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
    notes: list[str] = field(default_factory=list)
    tests_on_file: int = 0
    tests_analysed: int = 0
    changes: dict[str, int] = field(default_factory=dict)  # flags that are new, changed and withdrawn
    findings: Findings = field(default_factory=Findings)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Summary":
        return replace(cls(**values), findings=Findings(**values["findings"]))


def count_findings(warehouse: Warehouse, flags: Sequence[Flag], tests: Rows, detectors: Sequence[str]) -> Findings:
    facts = (
        warehouse.read(CLASSROOM_FINDINGS)
        .selectExpr("'room' AS topic", "status AS name", "IF(status = 'not_analysed', reason, NULL) AS reason")
        .union(warehouse.read(CLASSROOM_MEASURES).where("paper_flag").selectExpr("'paper'", "NULL", "NULL"))
        .union(warehouse.read(COVERAGE).selectExpr("'coverage'", "detector", "reason"))
    )
    found = Findings(pairs_flagged=sum(flag["kind"] == "pair" for flag in flags))
    counts: Counter[tuple] = Counter()
    for topic, name, reason, count in sorted(
        facts.groupBy(facts.columns).count().collect(), key=lambda row: (-row[3], repr(row))
    ):
        counts[topic, name] += count
        if name == "not_analysed":
            found.rooms_not_analysed[reason] = count
        elif topic == "coverage" and name in detectors and reason is None:
            found.tests_covered[name] = count
        elif topic == "coverage" and name in detectors:
            found.tests_not_covered.setdefault(name, {})[reason] = count
    found.rooms_flagged, found.rooms_clear = counts["room", "flagged"], counts["room", "clear"]
    found.paper_flags = counts["paper", None]
    found.warnings = _provisional_tests(tests) + _suspect_keys(warehouse, tests)
    return found


def _provisional_tests(tests: Rows) -> list[str]:
    return [
        f"{test} is provisional: it has {row['n_students']:,} students, where {row['usual_students']:,} are usual."
        for test, row in tests.items()
        if row["provisional"]
    ]


def _suspect_keys(warehouse: Warehouse, tests: Rows) -> list[str]:
    if not any(ITEM_PARAMETERS.name in row["tables"] for row in tests.values()):
        return []
    items = warehouse.read(ITEM_PARAMETERS).where("suspect_key IS NOT NULL").select(*TEST, "item_id", "suspect_key")
    return [
        f"{TestId(*test)}, item {item.removeprefix(':')}: strong students prefer {option} to the key. Check the key."
        for *test, item, option in sorted(items.collect())
    ]
