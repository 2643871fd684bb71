"""Flagged rooms whose students knew the same items."""

from dataclasses import dataclass

from scoreaudit.report.contents import Contents
from scoreaudit.report.names import slug
from scoreaudit.report.source import Row, grouped
from scoreaudit.warehouse.schema import TEST, TestId


@dataclass(frozen=True)
class SharedPattern:
    test: TestId
    number: int
    item_ids: list[str]
    rooms: list[Row]  # in an extract, the district's own

    @property
    def anchor(self) -> str:
        return f"shared-{slug(*self.test, self.number)}"

    @property
    def n_schools(self) -> int:
        return len({room["school_id"] for room in self.rooms})


def find_shared_patterns(contents: Contents) -> dict[tuple, SharedPattern]:
    """By year, grade, subject and number."""
    rooms = [row for row in contents.rows("classroom_findings", status="flagged") if row["shared_pattern"] is not None]
    stored, patterns = grouped(contents.rows("shared_patterns"), *TEST, "shared_pattern"), {}
    for key, members in sorted(grouped(rooms, *TEST, "shared_pattern").items()):
        item_ids = [item for row in stored.get(key, []) for item in row["items"]]
        patterns[key] = SharedPattern(TestId(*key[:3]), int(key[3]), item_ids, members)
    return patterns
