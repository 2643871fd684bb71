"""Bring users' files into the warehouse, in two steps, so that bad input changes nothing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from scoreaudit.errors import InputError
from scoreaudit.ingest import judging, ledger, side_files
from scoreaudit.ingest.files import Files
from scoreaudit.ingest.ledger import Ledger, LoadedFile, Place, Tally, place_of
from scoreaudit.ingest.plan import Plan, read_erased, read_ledger, work_out
from scoreaudit.ingest.reading import Reader, Reading, overlooked_columns
from scoreaudit.ingest.sql import COMPILABLE_METHODS
from scoreaudit.ingest.writing import write_plan
from scoreaudit.settings import Settings
from scoreaudit.spark.properties import with_properties
from scoreaudit.warehouse.schema import TEST
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.inputs import REJECTED_ROWS, RESPONSES


@dataclass(frozen=True)
class FileSummary:
    path: str
    role: str  # responses, keys, roster or timings
    fingerprint: str
    state: str  # new, changed or unchanged, if it was named; otherwise kept or withdrawn
    rows_read: int
    rows_used: int
    set_aside: dict[str, int]


@dataclass(frozen=True)
class IngestSummary:
    """`files` are those that the warehouse now holds, and those just withdrawn. The totals count its responses."""

    files: list[FileSummary]
    rows_read: int
    rows_used: int
    set_aside: dict[str, int]
    notes: list[str] = field(default_factory=list)
    rows_erased: int = 0


@dataclass(frozen=True)
class Delivery:
    """Checked input, cached in Spark until it is committed or discarded."""

    plan: Plan
    summary: IngestSummary

    def discard(self) -> None:
        self.plan.caches.release()


def prepare(warehouse: Warehouse, responses: Sequence[str], keys: str | None, settings: Settings) -> Delivery:
    """Read and check what is new or changed. Raises InputError, and writes nothing. `check` gives a root of ""."""
    before = read_ledger(warehouse) if warehouse.root else None
    reader = Reader(Files(warehouse.spark), settings, before or Ledger())
    reading = reader.read(responses, keys, warehouse.root)
    plan = Plan(before, reading.ledger, reading.fresh)
    plan.caches.held += [side.rows for side in reading.sides]
    try:
        with with_properties(warehouse.spark, COMPILABLE_METHODS):
            work_out(warehouse, plan, reading)
        sides = [
            file for side in reading.sides for file in _check_side(side, reading, plan, settings.input.max_unusable)
        ]
        _check(plan, reader, settings.input.max_unusable)
    except BaseException:
        plan.caches.release()
        raise
    return Delivery(plan, _summary(plan, reading.named, sides, _notes(plan, reader)))


def commit(warehouse: Warehouse, delivery: Delivery, run_id: str) -> IngestSummary:
    """Make `responses`, `items`, `rejected_rows` and `loaded_tests` current. If cut short, the next one mends it."""
    try:
        write_plan(warehouse, delivery.plan, run_id)
    finally:
        delivery.discard()
    return delivery.summary


def withdraw(warehouse: Warehouse, files: Sequence[str], run_id: str) -> IngestSummary:
    """Take out these files, or those under these folders, of responses or keys. Rows that they superseded come back."""
    before = _loaded(warehouse)
    kept, paths = dict(before.files), Files(warehouse.spark)
    for name in map(paths.name, files):
        leaving = [path for path in before.files if path == name or path.startswith(f"{name}/")]
        if not leaving and not before.unfinished:  # else a withdrawal that was cut short may have struck it off
            raise InputError(f"{name}: the warehouse holds no such file. Give a path from the table loaded_files.")
        kept = {path: entry for path, entry in kept.items() if path not in leaving}
    return _amend(warehouse, Plan(before, Ledger(kept), ()), run_id)


def erase(warehouse: Warehouse, student_ids: Sequence[str], run_id: str) -> IngestSummary:
    """Take out these students' rows, and keep them out. Delta's older versions hold them until they are vacuumed."""
    before = _loaded(warehouse)
    erased = read_erased(warehouse).with_students(student_ids)
    stored = (
        warehouse.read(RESPONSES)
        .select(*TEST, "student_id")
        .union(warehouse.read(REJECTED_ROWS).select(*TEST, "student_id"))
    )
    found = stored.where(erased.condition()).groupBy(*TEST).count().collect()
    plan = Plan(before, Ledger(before.files), (), erased=erased)
    return _amend(warehouse, plan, run_id, [place_of(row) for row in found], sum(row["count"] for row in found))


def _loaded(warehouse: Warehouse) -> Ledger:
    if (before := read_ledger(warehouse)) is None:
        raise InputError(f"{warehouse.root}: nothing has been loaded here. Check --warehouse.")
    return before


def _amend(
    warehouse: Warehouse, plan: Plan, run_id: str, also: Sequence[Place] = (), rows_erased: int = 0
) -> IngestSummary:
    for entry in plan.after.files.values():
        if not entry.fingerprint:
            raise InputError(
                f"{entry.file}: its loading was cut short. Repeat that run first, or withdraw this file too."
            )
    work_out(warehouse, plan, Reading(plan.after), also)
    return commit(warehouse, Delivery(plan, _summary(plan, [], [], [], rows_erased)), run_id)


def _check(plan: Plan, reader: Reader, max_unusable: float) -> None:
    """A stored file is refused only for harm that tonight's keys would do to it."""
    if plan.rows is None:
        return
    for entry in plan.after.oldest_first(ledger.RESPONSES):
        if entry.file in plan.fresh or entry.unusable.total() > reader.before.files[entry.file].unusable.total():
            judging.refuse_unusable(entry, plan.rows, max_unusable)
    judging.refuse_lookalike_subjects(plan.after.oldest_first(ledger.RESPONSES))
    judging.refuse_huge_rooms(plan.rows, plan.groups)


def _check_side(side: side_files.Side, reading: Reading, plan: Plan, max_unusable: float) -> list[FileSummary]:
    assert plan.rows is not None  # side files are read only together with responses
    counts = side_files.accounted(side, plan.rows).groupBy("file", "reason").count().collect()
    summaries = []
    for path in side.paths:
        tallies = tuple(Tally(None, row.reason, row["count"]) for row in counts if row.file == path)
        entry = LoadedFile(
            path, side.role.section.removeprefix("input."), reading.side_fingerprints[path], tallies=tallies
        )
        judging.refuse_unusable(entry, side.rows, max_unusable, side.role.section)
        summaries.append(_file_summary(entry, "new"))
    return summaries


def _notes(plan: Plan, reader: Reader) -> list[str]:
    notes = []
    for entry in (entry for entry in plan.after.oldest_first(ledger.RESPONSES) if entry.file in plan.fresh):
        if unmatched := sum(group.unmatched for group in plan.groups if group.file == entry.file):
            notes.append(f"{entry.file}: {unmatched:,} rows have no match in the roster, which gives them no room.")
        layout, role = reader.layout_of(entry.file)
        notes += [f"{entry.file}: {note}" for note in overlooked_columns(entry.file, entry.header, layout, role)]
    return notes


def _file_summary(entry: LoadedFile, state: str) -> FileSummary:
    counts = entry.counts
    set_aside = {reason: rows for reason, rows in counts.most_common() if reason}
    return FileSummary(entry.file, entry.role, entry.fingerprint, state, counts.total(), counts[None], set_aside)


def _summary(
    plan: Plan, named: Sequence[str], sides: Sequence[FileSummary], notes: list[str], rows_erased: int = 0
) -> IngestSummary:
    before = plan.before.files if plan.before else {}
    states = dict.fromkeys(named, "unchanged") | {path: "changed" if path in before else "new" for path in plan.fresh}
    held = [_file_summary(entry, states.get(path, "kept")) for path, entry in sorted(plan.after.files.items())]
    gone = [_file_summary(entry, "withdrawn") for path, entry in sorted(before.items()) if path not in plan.after.files]
    responses = [file for file in held if file.role == ledger.RESPONSES]
    return IngestSummary(
        files=[*held, *sides, *gone],
        rows_read=sum(file.rows_read for file in responses),
        rows_used=sum(file.rows_used for file in responses),
        set_aside=dict(sum((Counter(file.set_aside) for file in responses), Counter()).most_common()),
        notes=notes,
        rows_erased=rows_erased,
    )
