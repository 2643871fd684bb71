"""The tests on which a room that is not flagged says little."""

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
    return [
        name_of_test(*test) for test in sorted({(r["year"], r["grade"], r["subject"]) for r in findings if is_low(r)})
    ]


def low_note(tests: list[str]) -> str:
    """For a spreadsheet; empty without such tests."""
    return f"Low sensitivity: {LOW_WORDS} {listed(tests)}." if tests else ""
