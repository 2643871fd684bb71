"""Work out how the input tables must change, without writing anything."""

import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from scoreaudit.ingest import identity, judging, ledger
from scoreaudit.ingest.erasure import Erased, without_erased
from scoreaudit.ingest.keys import may_be_bank
from scoreaudit.ingest.keys.marking import apply_keys, as_read
from scoreaudit.ingest.ledger import Ledger, LoadedFile, Place, place_of
from scoreaudit.ingest.reading import Reading
from scoreaudit.ingest.rows.columns import TRAITS
from scoreaudit.ingest.sql import with_columns
from scoreaudit.spark.frames import stacked
from scoreaudit.warehouse.schema import among
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.inputs import ERASED_STUDENTS, LOADED_FILES, REJECTED_ROWS, RESPONSES

OFTEN_ABSENT = (
    *("district_id", "teacher_id", "first_answers", "wrong_to_right", "seconds", "attempt"),
    *(*TRAITS, "other_covariates", "scored_by", "met", "sessions", "n_untimed"),
)


@dataclass
class Plan:
    before: Ledger | None  # None until a first load is complete
    after: Ledger
    fresh: Collection[str]  # the files that were read
    scope: set[Place] = field(default_factory=set)  # the tests whose rows are rewritten
    rows: DataFrame | None = None  # all the rows of those tests, with `reason` where they are set aside
    groups: Sequence[Row] = ()
    erased: Erased | None = None  # if it has changed
    caches: judging.Caches = field(default_factory=judging.Caches)


def read_ledger(warehouse: Warehouse) -> Ledger | None:
    return Ledger.from_rows(warehouse.records(LOADED_FILES)) if warehouse.exists(LOADED_FILES) else None


def read_erased(warehouse: Warehouse) -> Erased:
    rows = warehouse.records(ERASED_STUDENTS)
    return Erased(rows[0]["salt"] if rows else secrets.token_hex(16), frozenset(row["digest"] for row in rows))


def within(scope: Collection[Place]) -> str:
    """A SQL condition, never null, for the rows of these tests."""
    unknown = " OR year IS NULL OR grade IS NULL OR subject IS NULL" if None in scope else ""
    return f"coalesce({among([test for test in scope if test])}{unknown}, false)"


def work_out(warehouse: Warehouse, plan: Plan, reading: Reading, also: Collection[Place] = ()) -> None:
    """Judge tonight's rows together with the stored rows of every test that they, or a changed key, touch."""
    before, after = plan.before or Ledger(), plan.after
    fresh = {path for path in plan.fresh if after.files[path].role == ledger.RESPONSES}
    keys = after.keys_as_given
    changed = {
        place
        for place, files in before.contributors.items()
        if files != after.contributors.get(place) or (place and before.keys_as_given.get(place) != keys.get(place))
    }
    plan.scope = changed | before.unfinished | set(also)
    if not plan.scope and not reading.rows:
        return
    erased = plan.erased or (read_erased(warehouse) if plan.before else Erased("", frozenset()))

    if all(entry.items_by == "item_id" for entry in after.oldest_first(ledger.RESPONSES)):  # no string meets a bank
        keys = {
            test: {form: items[:1] if may_be_bank(items) else items for form, items in forms.items()}
            for test, forms in keys.items()
        }

    def judged(rows: DataFrame, may_mark_right: bool, empty: Collection[str] = ()) -> DataFrame:
        marked = identity.with_hashes(without_erased(apply_keys(rows, keys, may_mark_right), erased))
        nulls = {name: f"CAST(NULL AS {kind})" for name, kind in marked.dtypes if name in empty}
        return with_columns(plan.caches.keep(marked.drop(*empty)), nulls)  # even an empty column takes time to cache

    parts, groups = [], []
    if reading.rows:
        empty = set(OFTEN_ABSENT) - reading.fields
        parts.append(judged(stacked(reading.rows), reading.may_mark_right, empty))
        groups += judging.count(parts[0])
        plan.scope |= {place_of(group) for group in groups}
    held = [
        entry for entry in after.oldest_first(ledger.RESPONSES) if entry.places & plan.scope and entry.file not in fresh
    ]
    rejected = warehouse.read(REJECTED_ROWS, pinned=True) if has_rejected(before) else None
    if held:
        parts.append(judged(_stored_rows(warehouse, rejected, plan.scope, held, bool(before.unfinished)), True))
        groups += judging.count(parts[-1])
    if parts:
        plan.rows = stacked(parts)
        files = after.oldest_first(ledger.RESPONSES)
        settled = judging.settle(
            plan.rows, {entry.file: age for age, entry in enumerate(files)}, files[0].retests, plan.caches
        )
        if settled is not None:
            plan.rows, groups = settled, judging.count(settled)
    plan.groups = groups
    plan.after = _with_tallies(after, groups, plan.scope, fresh)
    judging.refuse_strings_for_banks(groups, plan.after.keys)


def has_rejected(before: Ledger) -> bool:
    return bool(before.unfinished) or any(tally.reason for entry in before.files.values() for tally in entry.tallies)


def _stored_rows(
    warehouse: Warehouse,
    rejected: DataFrame | None,
    scope: Collection[Place],
    held: Sequence[LoadedFile],
    unfinished: bool,
) -> DataFrame:
    in_files = F.col("file").isin([entry.file for entry in held])
    used = warehouse.read(RESPONSES, [test for test in scope if test], pinned=True).where(in_files)
    rows = used.selectExpr("*", "string(NULL) AS reason", "string(NULL) AS detail", "true AS was_used")
    if rejected is not None:
        rejected = rejected.where(within(scope)).where(in_files)
        if unfinished:  # a row on its way from one table to the other is in both
            rejected = rejected.join(used, ["file", "line", "subject"], "left_anti")
        rows = rows.unionByName(rejected.withColumn("was_used", F.lit(False)))
    return as_read(rows)


def _with_tallies(after: Ledger, groups: Sequence[Row], scope: Collection[Place], fresh: Collection[str]) -> Ledger:
    counted = judging.tallies(groups)
    entries = dict(after.files)
    for entry in after.oldest_first(ledger.RESPONSES):
        tallies = [*(tally for tally in entry.tallies if tally.test not in scope), *counted.get(entry.file, [])]
        entry = replace(entry, tallies=tuple(sorted(tallies, key=repr)))
        entries[entry.file] = after.under_its_keys(entry) if entry.file in fresh else entry
    return replace(after, files=entries)
