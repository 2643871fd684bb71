"""Which tests must be redone: those whose data, neighbours, reference, settings or code have changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from scoreaudit.settings import Settings
from scoreaudit.sheets.history import linked_tests
from scoreaudit.source_code import digest, fingerprint_of
from scoreaudit.warehouse.schema import TEST, TestId

Rows = Mapping[TestId, dict[str, Any]]  # of `analysed_tests`

PROVISIONAL_BELOW = 0.7  # of the usual number of students
USUAL_OVER_YEARS = 3
_OF_SUMMARIES = {"research", "groups"}  # settings on which no test's own results depend
_DECIDE_RESULTS = ("detectors", "pipeline/steps", "sheets", "stages", "stats", "warehouse")


def code_fingerprint() -> str:
    return fingerprint_of(*_DECIDE_RESULTS)


def by_test(rows: Sequence[dict[str, Any]]) -> dict[TestId, dict[str, Any]]:
    return {TestId(*(row[name] for name in TEST)): row for row in rows}


def wanted_rows(loaded: Rows, settings: Settings, references: Mapping[TestId, str] | None = None) -> Rows:
    """What `analysed_tests` holds once all is current. loaded: the rows of `loaded_tests`.

    references: the fingerprints of those that are on file.
    """
    how = [code_fingerprint(), settings.model_dump(mode="json", exclude={"input", "references", *_OF_SUMMARIES})]
    wanted = {}
    for test, row in sorted(loaded.items()):
        earlier = [other for other in sorted(loaded) if other[1:] == test[1:] and other.year < test.year]
        sizes = [loaded[other]["n_students"] for other in earlier[-USUAL_OVER_YEARS:]]
        usual = round(median(sizes)) if sizes else None
        neighbours = [(other, loaded[other]["fingerprint"]) for other in linked_tests(test, loaded)]
        wanted[test] = test._asdict() | {
            "n_students": row["n_students"],
            "usual_students": usual,
            "provisional": row["n_students"] < PROVISIONAL_BELOW * (usual or 0),
            "fingerprint": digest([how, row["fingerprint"], neighbours, (references or {}).get(test)]),
        }
    return wanted


def whole_fingerprint(wanted: Rows, settings: Settings, inputs: Sequence[Mapping[str, Any]]) -> str:
    """inputs: as in `runs`. Rows that were set aside are in no test's fingerprint, yet their rooms get findings."""
    with_unused_rows = [
        (file["path"], file["fingerprint"], file["rows_used"])
        for file in inputs
        if file["rows_used"] < file["rows_read"]
    ]
    of_summaries = settings.model_dump(mode="json", include=_OF_SUMMARIES)
    return digest([list(wanted.values()), code_fingerprint(), of_summaries, with_unused_rows])


@dataclass(frozen=True)
class Backlog:
    wanted: Rows
    stored: Rows

    def stale(self) -> list[TestId]:
        """The tests to redo, and those to clear away."""
        was = {test: row["fingerprint"] for test, row in self.stored.items()}
        changed = {test for test, row in self.wanted.items() if was.get(test) != row["fingerprint"]}
        return sorted(changed | (was.keys() - self.wanted.keys()))

    def scope(self) -> list[TestId] | None:
        """None where nothing stored is kept, so that tables are replaced whole."""
        return self.stale() if self.wanted.keys() - self.stale() else None

    def under_way(self) -> list[dict[str, Any]]:
        """Rows that keep the stale tests stale after a kill, even if their files go back to what they were."""
        stale, rows = set(self.stale()), {**self.wanted, **self.stored}
        return [row | {"fingerprint": None} if test in stale else row for test, row in rows.items()]
