"""The stages after ingest, over the tests whose results are out of date."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from scoreaudit.ingest.ledger import RESPONSES
from scoreaudit.ingest.plan import read_erased
from scoreaudit.pipeline.fingerprints import Backlog, Rows, by_test, wanted_rows, whole_fingerprint
from scoreaudit.pipeline.record import Run
from scoreaudit.pipeline.references import reference_fingerprints
from scoreaudit.pipeline.summary import Summary, count_changes, describe_tests, with_counts
from scoreaudit.spark.frames import side_by_side
from scoreaudit.warehouse.runs import last_run
from scoreaudit.warehouse.tables.inputs import LOADED_TESTS
from scoreaudit.warehouse.tables.runs import ANALYSED_TESTS, FINDING_CHANGES, FINDING_HISTORY
from scoreaudit.warehouse.upkeep import stored_tables, vacuum

if TYPE_CHECKING:
    from scoreaudit.pipeline.steps import Steps

PER_TEST_STAGES = ("sheets", "histories", "models", "scores", "findings")
STAGES = ("ingest", *PER_TEST_STAGES, "summaries")
_IN_TURN = (("sheets",), ("histories", "models"), ("scores",), ("findings",), ("summaries",))


def analyse(run: Run, stages: Sequence[str] = STAGES[1:], loaded: Rows | None = None) -> Summary:
    """Run these stages and record the run. loaded: the rows of `loaded_tests`, if they are at hand."""
    warehouse, previous = run.warehouse, run.previous
    run.row["last_stage"] = STAGES[STAGES.index(stages[0]) - 1]
    loaded = by_test(warehouse.records(LOADED_TESTS)) if loaded is None else loaded
    references = reference_fingerprints(warehouse, run.settings)
    wanted = wanted_rows(loaded, run.settings, references)
    if references and not references.keys() & wanted.keys():
        run.summary.notes.append("No reference is used: each is for another year, grade or subject than those on file.")
    held = [file for file in run.row["inputs"] if file["role"] == RESPONSES and file["state"] != "withdrawn"]
    run.summary.tests_on_file, run.row["fingerprint"] = len(wanted), whole_fingerprint(wanted, run.settings, held)
    is_current = previous and previous["status"] == "finished" and previous["fingerprint"] == run.row["fingerprint"]
    if previous and is_current and not run.row["erasure_pending"]:
        return _finish_unchanged(run, Summary.of(previous))

    from scoreaudit.pipeline.steps import Steps  # slow to import, and an idle night does not need the detectors
    from scoreaudit.stages.scope import Scope

    backlog = Backlog(wanted, by_test(warehouse.records(ANALYSED_TESTS)))
    if backlog.stored and (marked := backlog.under_way()) != list(backlog.stored.values()):
        warehouse.store(ANALYSED_TESTS, marked)
    scope = Scope(run.settings, {test: row["n_students"] for test, row in wanted.items()}, backlog.scope())
    steps, run.summary.tests_analysed = Steps(warehouse, scope, run.id), len(scope.sizes)
    for table in (*Steps.LAST_WRITTEN, FINDING_HISTORY) if previous and STAGES[-1] in stages else ():
        run.ahead(warehouse.read_log, table)

    def take(name: str) -> None:
        with run.stage(name, "" if name == "summaries" else f"{len(scope.sizes):,} of {len(wanted):,} tests"):
            if name == "summaries":
                _summarise(run, steps, backlog)
            elif scope.tests != []:
                getattr(steps, name)()

    for together in _IN_TURN:
        if names := [name for name in together if name in stages]:
            side_by_side(partial(take, name) for name in names)
            run.row["last_stage"] = names[-1]
    run.save("finished" if STAGES[-1] in stages else "waiting")
    return run.summary


def _finish_unchanged(run: Run, before: Summary) -> Summary:
    run.summary.findings = before.findings
    if before.changes:
        run.warehouse.store(FINDING_CHANGES, [])
    run.save("finished")
    return run.summary


def _summarise(run: Run, steps: "Steps", backlog: Backlog) -> None:
    """The tables that span tests."""
    warehouse, previous, stale = run.warehouse, run.previous, set(backlog.stale())
    was_whole = not previous or previous["status"] == "finished"
    last_finished = ((previous if was_whole else last_run(warehouse, finished=True)) or {"number": 0})["number"]
    if not was_whole:  # what a killed run listed does not count
        warehouse.clear(FINDING_HISTORY, f"run_number > {last_finished}")
    if run.row["erasure_pending"]:
        erased = read_erased(warehouse)
        warehouse.clear(FINDING_HISTORY, f"{erased.condition()} OR {erased.condition('other_student_id')}")
    if run.row["rows_set_aside"] or not was_whole or (previous and previous["rows_set_aside"]):
        side_by_side([steps.unread_rooms, steps.retakes])
    tests = {test: row if test in stale else backlog.stored[test] | row for test, row in backlog.wanted.items()}

    def list_changes() -> None:
        run.summary.changes = count_changes(warehouse)
        if run.summary.changes or not warehouse.exists(FINDING_HISTORY):
            warehouse.append(FINDING_HISTORY, warehouse.read(FINDING_CHANGES))

    describe = partial(describe_tests, warehouse, tests, run.settings.detectors)
    _, found = side_by_side([partial(steps.summaries, run.row["number"]), describe])
    record = partial(warehouse.store, ANALYSED_TESTS, list(tests.values()), run.id)
    run.summary.findings, *_ = side_by_side([partial(with_counts, warehouse, found), list_changes, record])
    if run.row["erasure_pending"]:
        vacuum(warehouse, stored_tables(warehouse), keep_old_versions=False)
        run.row["erasure_pending"] = False
