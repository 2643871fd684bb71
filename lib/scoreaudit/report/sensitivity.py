"""The tests on which a room or a session that is not flagged says little."""

from collections.abc import Iterable

from scoreaudit.detectors.findings import LOW_SENSITIVITY
from scoreaudit.report.names import name_of_test
from scoreaudit.report.source import Row
from scoreaudit.report.words import listed

LOW_WORDS = "most tampering could not be seen on"


def is_low(finding: Row) -> bool:
    """An older run measured no sensitivity, and then nothing is said."""
    return finding["sensitivity"] is not None and finding["sensitivity"] < LOW_SENSITIVITY


def low_tests(findings: Iterable[Row]) -> list[str]:
    """findings: of rooms, of sessions or of both."""
    low = {("session_id" in row, row["year"], row["grade"], row["subject"]) for row in findings if is_low(row)}
    return ["the sessions of " * of_sessions + name_of_test(*test) for of_sessions, *test in sorted(low)]


def low_note(tests: list[str]) -> str:
    """For a spreadsheet; empty without such tests."""
    return f"Low sensitivity: {LOW_WORDS} {listed(tests)}." if tests else ""
