"""What the warehouse knows of each file that it holds: the rows of `loaded_files`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

from pyspark.sql import Row

from scoreaudit.ingest import keys as key_store
from scoreaudit.ingest import reasons
from scoreaudit.ingest.keys import Keys
from scoreaudit.source_code import digest
from scoreaudit.warehouse.schema import TestId

Place = TestId | None  # None stands for the rows whose test could not be read
RESPONSES, KEYS, UNFINISHED, WITHDRAWN = "responses", "keys", "unfinished", "withdrawn"


class Tally(NamedTuple):
    test: Place
    reason: str | None
    rows: int
    students: int = 0
    content: int = 0  # the rows' hashes, combined by exclusive or


@dataclass(frozen=True)
class LoadedFile:
    file: str
    role: str
    fingerprint: str = ""
    modified: int = 0
    reading: str = ""
    reader: str | None = None
    item_order: str | None = None
    items_by: str | None = None
    item_rules: str | None = None
    retests: str = "first"
    newer: str = "modified"
    header: tuple[str, ...] = ()
    tallies: tuple[Tally, ...] = ()
    keys: str = "[]"

    @property
    def places(self) -> set[Place]:
        return {tally.test for tally in self.tallies}

    @property
    def tests(self) -> set[TestId]:
        return {test for test in self.places if test}

    @property
    def counts(self) -> Counter[str | None]:
        """Rows by reason; those used are under None."""
        return sum((Counter({tally.reason: tally.rows}) for tally in self.tallies), Counter())

    @property
    def unusable(self) -> Counter[str]:
        return Counter({reason: rows for reason, rows in self.counts.items() if reason and reason in reasons.REMEDIES})

    def to_row(self) -> dict[str, Any]:
        tallies = [{**(tally.test._asdict() if tally.test else {}), **tally._asdict()} for tally in self.tallies]
        return asdict(self) | {"tallies": tallies}

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "LoadedFile":
        tallies = tuple(Tally(place_of(t), t["reason"], t["rows"], t["students"], t["content"]) for t in row["tallies"])
        fields: dict[str, Any] = {name: row[name] for name in cls.__dataclass_fields__}
        return replace(cls(**fields), header=tuple(row["header"]), tallies=tallies)


def place_of(row: Mapping[str, Any] | Row) -> Place:
    test = row["year"], row["grade"], row["subject"]
    return None if None in test else TestId(*test)


@dataclass(frozen=True)
class Ledger:
    files: Mapping[str, LoadedFile] = field(default_factory=dict)
    unfinished: frozenset[Place] = frozenset()  # where a load that was cut short may have left its tables at odds
    withdrawn: frozenset[str] = frozenset()  # the fingerprints of files that are kept out

    @classmethod
    def from_rows(cls, rows: Iterable[Mapping[str, Any]]) -> "Ledger":
        entries = [LoadedFile.from_row(row) for row in rows]
        unfinished = frozenset(place for entry in entries if entry.role == UNFINISHED for place in entry.places)
        withdrawn = frozenset(entry.fingerprint for entry in entries if entry.role == WITHDRAWN)
        return cls({entry.file: entry for entry in entries if entry.file}, unfinished, withdrawn)

    def to_rows(self) -> list[dict[str, Any]]:
        marker = LoadedFile("", UNFINISHED, tallies=tuple(Tally(place, None, 0) for place in self.unfinished))
        kept_out = [LoadedFile("", WITHDRAWN, fingerprint) for fingerprint in sorted(self.withdrawn)]
        return [entry.to_row() for entry in (*self.files.values(), *kept_out, *([marker] if self.unfinished else []))]

    def oldest_first(self, role: str) -> list[LoadedFile]:
        entries = (entry for entry in self.files.values() if entry.role == role)
        return sorted(entries, key=lambda entry: (entry.modified if entry.newer == "modified" else 0, entry.file))

    @cached_property
    def keys(self) -> Keys:
        by_id = [entry for entry in self.files.values() if entry.items_by == "item_id"]
        return key_store.settled(self.keys_as_given, {test for entry in by_id for test in entry.tests})

    @cached_property
    def keys_as_given(self) -> Keys:
        given, carried = (
            [(e.file, key_store.from_json(e.keys)) for e in self.oldest_first(role) if e.keys != "[]"]
            for role in (KEYS, RESPONSES)
        )
        return key_store.merge(given, carried)

    @cached_property
    def stated_keys(self) -> Keys:
        """Without the banks that reports imply. Those grow with each delivery, and change nothing in earlier ones."""
        in_files = {test for entry in self.oldest_first(KEYS) for test in key_store.from_json(entry.keys)}
        return {
            test: forms
            for test, forms in self.keys_as_given.items()
            if test in in_files or not any(map(key_store.may_be_bank, forms.values()))
        }

    def under_its_keys(self, entry: LoadedFile) -> LoadedFile:
        """The entry, with the fingerprints of what its rows take from the keys."""
        order, rules = self._key_fingerprints(frozenset(entry.tests), bool(entry.items_by))
        return replace(entry, item_order=None if entry.item_order is None else order, item_rules=rules)

    @cached_property
    def _key_fingerprints(self) -> Callable[[frozenset[TestId], bool], tuple[str, str | None]]:
        """Thousands of files may share one bank."""
        keys = self.stated_keys
        return cache(
            lambda tests, has_item_rows: (
                key_store.item_order(keys, tests, has_item_rows),
                key_store.item_rules(keys, tests) if has_item_rows else None,
            )
        )

    @cached_property
    def contributors(self) -> dict[Place, list[tuple[str, ...]]]:
        """For each test, what its rows depend on besides its keys: its files, and how each was read.

        They are listed oldest first only where rows have given way to others, as elsewhere their order does not matter.
        """
        found: dict[Place, list[tuple[str, ...]]] = defaultdict(list)
        contested = set()
        for entry in self.oldest_first(RESPONSES):
            contested |= {tally.test for tally in entry.tallies if tally.reason in reasons.GAVE_WAY}
            for place in entry.places:
                found[place].append((entry.file, entry.fingerprint, entry.reading, entry.retests))
        return {place: files if place in contested else sorted(files) for place, files in found.items()}

    def loaded_tests(self) -> list[dict[str, Any]]:
        students: Counter[TestId] = Counter()
        content: dict[TestId, int] = defaultdict(int)
        for tally in (tally for entry in self.oldest_first(RESPONSES) for tally in entry.tallies):
            if tally.test and tally.reason is None:
                students[tally.test] += tally.students
                content[tally.test] ^= tally.content
        return [
            {**test._asdict(), "n_students": count, "fingerprint": digest([count, content[test], self._items(test)])}
            for test, count in sorted(students.items())
        ]

    def _items(self, test: TestId) -> list[dict[str, Any]]:
        return key_store.item_rows({test: self.keys.get(test, {})})
