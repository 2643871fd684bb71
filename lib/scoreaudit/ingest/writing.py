"""Write a plan into the warehouse, in an order such that a kill at any point loses no row.

`loaded_files` is written first, to mark the tests under way, and last. In between, a row that moves between `responses`
and `rejected_rows` is added to one before it leaves the other.
"""

from dataclasses import replace
from functools import reduce

from pyspark.sql import DataFrame

from scoreaudit.ingest import ledger
from scoreaudit.ingest.keys import item_rows
from scoreaudit.ingest.ledger import Ledger
from scoreaudit.ingest.plan import Plan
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
    if plan.erased:
        digests = [{"salt": plan.erased.salt, "digest": digest} for digest in sorted(plan.erased.digests)]
        warehouse.store(ERASED_STUDENTS, digests, run_id)
    if new_items:
        warehouse.store(ITEMS, item_rows(after.keys), run_id)
    if before is None:  # nothing stored can be lost
        _write_rejected(warehouse, plan, "reason IS NOT NULL", run_id)
        warehouse.replace(RESPONSES, _used(warehouse, plan), run_id)
    elif new_rows:
        _move_rows(warehouse, plan, before, run_id)
    if new_rows:
        warehouse.store(LOADED_TESTS, after.loaded_tests(), run_id)
    if before != after or new_rows:
        warehouse.store(LOADED_FILES, after.to_rows(), run_id)


def _under_way(plan: Plan) -> Ledger:
    """The ledger with the files being read marked as not loaded, so that they are read again after a kill."""
    entries = {
        path: replace(entry, fingerprint="") if path in plan.fresh and entry.role == ledger.RESPONSES else entry
        for path, entry in plan.after.files.items()
    }
    return Ledger(entries, frozenset(plan.scope or {None}))


def _move_rows(warehouse: Warehouse, plan: Plan, before: Ledger, run_id: str) -> None:
    tallies = [tally for state in (before, plan.after) for entry in state.files.values() for tally in entry.tallies]
    returning = any(group.was_used is False and group.reason is None for group in plan.groups)
    if before.unfinished or any(tally.reason and tally.test in plan.scope for tally in tallies):
        _write_rejected(warehouse, plan, "reason IS NOT NULL OR NOT was_used", run_id)
    if tests := sorted(test for test in plan.scope if test):
        warehouse.replace(RESPONSES, _used(warehouse, plan), run_id, tests)
    if returning:
        _write_rejected(warehouse, plan, "reason IS NOT NULL", run_id)


def _used(warehouse: Warehouse, plan: Plan) -> DataFrame:
    return (
        warehouse.empty(RESPONSES) if plan.rows is None else plan.rows.where("reason IS NULL").select(RESPONSES.names)
    )


def _write_rejected(warehouse: Warehouse, plan: Plan, condition: str, run_id: str) -> None:
    parts = [] if plan.other_rejected is None else [plan.other_rejected]
    if plan.rows is not None and any(group.reason or group.was_used is False for group in plan.groups):
        parts.append(plan.rows.where(condition))
    if parts:
        rows = reduce(DataFrame.union, (part.select(REJECTED_ROWS.names) for part in parts))
        warehouse.replace(REJECTED_ROWS, rows, run_id)
    else:
        warehouse.store(REJECTED_ROWS, [])
