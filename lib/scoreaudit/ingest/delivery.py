"""Bring users' files into the warehouse, in two steps, so that bad input changes nothing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from scoreaudit.errors import InputError
from scoreaudit.ingest import judging, ledger, side_files
from scoreaudit.ingest.erasure import POSSIBLE_IDS
from scoreaudit.ingest.files import Files
from scoreaudit.ingest.ledger import Ledger, LoadedFile, Place, Tally, place_of
from scoreaudit.ingest.losses import count_dropped
from scoreaudit.ingest.plan import Plan, read_erased, read_ledger, work_out
from scoreaudit.ingest.reading import EARLIER_KEYS, Reader, Reading, overlooked_columns
from scoreaudit.ingest.rooms import check_rooms
from scoreaudit.ingest.rows.times import STORED_TIMES
from scoreaudit.ingest.sql import COMPILABLE_METHODS
from scoreaudit.ingest.writing import write_plan
from scoreaudit.settings import Settings
from scoreaudit.spark.frames import side_by_side
from scoreaudit.spark.properties import with_properties
from scoreaudit.warehouse.schema import TEST
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.inputs import REJECTED_ROWS, RESPONSES

MOST_PLACES_LISTED = 20


@dataclass(frozen=True)
class FileSummary:
    path: str
    role: str  # responses, keys, roster or timings
    fingerprint: str
    state: str  # new, changed, reread, moved or unchanged, if it was named; otherwise kept or withdrawn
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
    rows_dropped: int = 0  # by files that replace others
    ids_not_found: int = 0  # of those to erase


@dataclass(frozen=True)
class Delivery:
    """Checked input, cached in Spark until it is committed or discarded."""

    plan: Plan
    summary: IngestSummary

    def discard(self) -> None:
        self.plan.caches.release()


def prepare(
    warehouse: Warehouse, responses: Sequence[str], keys: str | None, settings: Settings, accept: Sequence[str] = ()
) -> Delivery:
    """Read and check what is new or changed. Raises InputError, and writes nothing. `check` gives a root of ""."""
    before = read_ledger(warehouse) if warehouse.root else None
    files = Files(warehouse.spark)
    accepted = {file.path for file in files.find(accept)}
    reader = Reader(files, settings, before or Ledger(), accepted)
    with with_properties(warehouse.spark, STORED_TIMES):
        reading = reader.read(responses, keys, warehouse.root)
    plan = Plan(before, reading.ledger, reading.fresh)
    plan.caches.held += [side.rows for side in reading.sides]
    try:
        with with_properties(warehouse.spark, COMPILABLE_METHODS | STORED_TIMES):
            work_out(warehouse, plan, reading)
        sides = [
            file for side in reading.sides for file in _check_side(side, reading, plan, settings.input.max_unusable)
        ]
        _, notes, dropped = side_by_side(
            [
                partial(_check, plan, reader, settings.input.max_unusable),
                partial(check_rooms, plan.rows),
                partial(count_dropped, warehouse, files, plan, accepted, settings.input.max_dropped),
            ]
        )
    except BaseException:
        plan.caches.release()
        raise
    notes = [*reading.notes, *notes, *_notes(plan, reader)]
    return Delivery(plan, replace(_summary(plan, reading, sides), notes=notes, rows_dropped=dropped))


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
    paths, leaving = Files(warehouse.spark), set[str]()
    for name in map(paths.name, files):
        own = {path for path in before.files if path == name or path.startswith((f"{name}/", name + EARLIER_KEYS))}
        if not own and paths.exists(name):  # under another name, as in a folder that was renamed or linked
            contents = paths.fingerprints(paths.find([name])).values()
            own = {path for path, entry in before.files.items() if entry.fingerprint in contents}
        if not own and not before.unfinished:  # else a withdrawal that was cut short may have struck it off
            raise InputError(f"{name}: the warehouse holds no such file. Give a path from the table loaded_files.")
        leaving |= own
    gone = {
        (before.files[path].fingerprint, before.files[path].reading)
        for path in leaving
        if before.files[path].fingerprint
    }
    kept = {
        path: e for path, e in before.files.items() if path not in leaving and (e.fingerprint, e.reading) not in gone
    }
    withdrawn = (before.withdrawn | {content for content, _ in gone}) - {entry.fingerprint for entry in kept.values()}
    return _amend(warehouse, Plan(before, Ledger(kept, withdrawn=withdrawn), ()), run_id)


def erase(warehouse: Warehouse, student_ids: Sequence[str], run_id: str) -> IngestSummary:
    """Take out these students' rows, and keep them out. Delta's older versions hold them until they are vacuumed."""
    before, earlier = _loaded(warehouse), read_erased(warehouse)
    listed = {place: student for place, student in enumerate(student_ids, 1) if student.strip()}
    erased = earlier.with_students(listed.values())
    stored = warehouse.read(REJECTED_ROWS).unionByName(warehouse.read(RESPONSES), allowMissingColumns=True)
    digests = f"transform({POSSIBLE_IDS}, value -> {erased.digest_of('value')}) AS digests"
    found = stored.where(erased.is_in_row()).selectExpr(*TEST, digests).collect()
    plan = Plan(before, Ledger(before.files, withdrawn=before.withdrawn), (), erased=erased)
    summary = _amend(warehouse, plan, run_id, [*map(place_of, found), None])
    known = earlier.digests | {digest for row in found for digest in row.digests}
    unknown = [place for place, student in listed.items() if erased.digest(student) not in known]
    places = ", ".join(map(str, unknown[:MOST_PLACES_LISTED])) + ("..." if len(unknown) > MOST_PLACES_LISTED else "")
    note = (
        f"{len(unknown):,} of the {len(listed):,} ids matched nobody, on these lines of the list: {places}. "
        "Check how they are written, leading zeros too."
    )
    return replace(summary, rows_erased=len(found), ids_not_found=len(unknown), notes=[note] if unknown else [])


def _loaded(warehouse: Warehouse) -> Ledger:
    if (before := read_ledger(warehouse)) is None:
        raise InputError(f"{warehouse.root}: nothing has been loaded here. Check --warehouse.")
    return before


def _amend(warehouse: Warehouse, plan: Plan, run_id: str, also: Sequence[Place] = ()) -> IngestSummary:
    for entry in plan.after.files.values():
        if not entry.fingerprint:
            raise InputError(
                f"{entry.file}: its loading was cut short. Repeat that run first, or withdraw this file too."
            )
    work_out(warehouse, plan, Reading(plan.after), also)
    return commit(warehouse, Delivery(plan, _summary(plan, Reading(plan.after))), run_id)


def _check(plan: Plan, reader: Reader, max_unusable: float) -> None:
    """A stored file is refused only for harm that tonight's keys would do to it."""
    if plan.rows is None:
        return
    for entry in plan.after.oldest_first(ledger.RESPONSES):
        if entry.file in plan.fresh or entry.unusable.total() > reader.before.files[entry.file].unusable.total():
            judging.refuse_unusable(entry, plan.rows, max_unusable)
    judging.refuse_lookalike_subjects(plan.after.oldest_first(ledger.RESPONSES))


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
        if untimed := sum(group.untimed for group in plan.groups if group.file == entry.file):
            notes.append(
                f"{entry.file}: {untimed:,} rows have an answered_at that is not a date with a time of day, such as "
                "2024-04-30 09:15:02. Their answers are used, without it."
            )
        layout, role = reader.layout_of(entry.file)
        notes += [f"{entry.file}: {note}" for note in overlooked_columns(entry.file, entry.header, layout, role)]
    return notes


def _file_summary(entry: LoadedFile, state: str) -> FileSummary:
    counts = entry.counts
    set_aside = {reason: rows for reason, rows in counts.most_common() if reason}
    return FileSummary(entry.file, entry.role, entry.fingerprint, state, counts.total(), counts[None], set_aside)


def _summary(plan: Plan, reading: Reading, sides: Sequence[FileSummary] = ()) -> IngestSummary:
    before = plan.before.files if plan.before else {}
    states = dict.fromkeys(reading.named, "unchanged")
    for path in plan.fresh:
        is_same = path in before and before[path].fingerprint == plan.after.files[path].fingerprint
        states[path] = "reread" if is_same else "changed" if path in before else "new"
    states |= dict.fromkeys(reading.moved, "moved")
    still_held = {*plan.after.files, *reading.moved.values()}
    held = [_file_summary(entry, states.get(path, "kept")) for path, entry in sorted(plan.after.files.items())]
    gone = [_file_summary(entry, "withdrawn") for path, entry in sorted(before.items()) if path not in still_held]
    responses = [file for file in held if file.role == ledger.RESPONSES]
    return IngestSummary(
        files=[*held, *sides, *gone],
        rows_read=sum(file.rows_read for file in responses),
        rows_used=sum(file.rows_used for file in responses),
        set_aside=dict(sum((Counter(file.set_aside) for file in responses), Counter()).most_common()),
    )
