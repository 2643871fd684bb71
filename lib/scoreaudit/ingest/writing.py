"""Write a plan into the warehouse, in an order such that a kill at any point loses no row.

`loaded_files` is written first, to mark the tests under way, and last. In between, a row that moves between `responses`
and `rejected_rows` is added to one before it leaves the other.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from pyspark.sql import DataFrame

from scoreaudit.ingest import ledger
from scoreaudit.ingest.keys import item_rows
from scoreaudit.ingest.ledger import Ledger
from scoreaudit.ingest.plan import Plan, read_erased, within
from scoreaudit.spark.frames import side_by_side
from scoreaudit.warehouse.schema import among
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.inputs import (
    ERASED_STUDENTS,
    ITEMS,
    LOADED_FILES,
    LOADED_TESTS,
    REJECTED_ROWS,
    RESPONSES,
)


def write_plan(warehouse: Warehouse, plan: Plan, run_id: str) -> None:
    before, after = plan.before, plan.after
    new_items = before is None or bool(before.unfinished) or before.keys != after.keys
    new_rows = before is None or bool(plan.scope)
    if before is not None and (new_items or new_rows):
        warehouse.store(LOADED_FILES, _under_way(plan).to_rows(), run_id)
    writes: list[Callable[[], None]] = []
    if plan.erased:
        new = plan.erased.digests - read_erased(warehouse).digests
        digests = [{"salt": plan.erased.salt, "digest": digest} for digest in sorted(new)]
        warehouse.append(ERASED_STUDENTS, warehouse.frame(ERASED_STUDENTS, digests), run_id)
    if before is None:  # nothing stored can be lost
        writes.append(partial(warehouse.replace, RESPONSES, _used(warehouse, plan), run_id))
        writes.append(partial(_write_rejected, warehouse, plan, "reason IS NOT NULL", run_id))
    elif new_rows:
        writes.append(partial(_move_rows, warehouse, plan, before, run_id))
    if new_items:
        writes.append(partial(warehouse.store, ITEMS, item_rows(after.keys), run_id))
    if new_rows:
        writes.append(partial(warehouse.store, LOADED_TESTS, after.loaded_tests(), run_id))
    side_by_side(writes)
    if before != after or new_rows:
        warehouse.store(LOADED_FILES, after.to_rows(), run_id)


def _under_way(plan: Plan) -> Ledger:
    """The ledger with the files being read marked as not loaded, so that they are read again after a kill."""
    entries = {
        path: replace(entry, fingerprint="") if path in plan.fresh and entry.role == ledger.RESPONSES else entry
        for path, entry in plan.after.files.items()
    }
    return Ledger(entries, frozenset(plan.scope or {None}), plan.after.withdrawn)


def _move_rows(warehouse: Warehouse, plan: Plan, before: Ledger, run_id: str) -> None:
    tallies = [tally for state in (before, plan.after) for entry in state.files.values() for tally in entry.tallies]
    returning = any(group.was_used is False and group.reason is None for group in plan.groups)
    if before.unfinished or any(tally.reason and tally.test in plan.scope for tally in tallies):
        _write_rejected(warehouse, plan, "reason IS NOT NULL OR NOT was_used", run_id)
    if tests := sorted(test for test in plan.scope if test):
        warehouse.replace(RESPONSES, _used(warehouse, plan), run_id, among(tests))
    if returning:
        _write_rejected(warehouse, plan, "reason IS NOT NULL", run_id)


def _used(warehouse: Warehouse, plan: Plan) -> DataFrame:
    return warehouse.frame(RESPONSES, []) if plan.rows is None else plan.rows.where("reason IS NULL")


def _write_rejected(warehouse: Warehouse, plan: Plan, condition: str, run_id: str) -> None:
    where = None if plan.before is None else within(plan.scope)
    if plan.rows is not None and any(group.reason or group.was_used is False for group in plan.groups):
        warehouse.replace(REJECTED_ROWS, plan.rows.where(condition), run_id, where)
    else:
        warehouse.clear(REJECTED_ROWS, where)
