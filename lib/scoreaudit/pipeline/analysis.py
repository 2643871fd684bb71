"""The stages after ingest, over the tests whose results are out of date."""

import json
from collections.abc import Sequence
from dataclasses import replace

from scoreaudit.ingest.ledger import RESPONSES
from scoreaudit.ingest.plan import read_erased
from scoreaudit.pipeline.fingerprints import Backlog, Rows, by_test, wanted_rows, whole_fingerprint
from scoreaudit.pipeline.record import Run
from scoreaudit.pipeline.summary import Summary, count_changes, count_findings
from scoreaudit.stages.finding_changes import changes
from scoreaudit.stages.findings import write_findings
from scoreaudit.stages.histories import write_histories
from scoreaudit.stages.models import write_models
from scoreaudit.stages.pooling import write_pooled
from scoreaudit.stages.scope import Scope
from scoreaudit.stages.scores import write_scores
from scoreaudit.stages.sheets import write_sheets
from scoreaudit.stages.unread_rooms import write_unread_rooms
from scoreaudit.warehouse.runs import last_run
from scoreaudit.warehouse.tables.inputs import LOADED_TESTS
from scoreaudit.warehouse.tables.runs import ANALYSED_TESTS, FINDING_CHANGES
from scoreaudit.warehouse.upkeep import vacuum_all

PER_TEST_STAGES = {
    "sheets": write_sheets,
    "histories": write_histories,
    "models": write_models,
    "scores": write_scores,
    "findings": write_findings,
}
STAGES = ("ingest", *PER_TEST_STAGES, "summaries")


def analyse(run: Run, stages: Sequence[str] = STAGES[1:], loaded: Rows | None = None) -> Summary:
    """Run these stages and record the run. loaded: the rows of `loaded_tests`, if they are at hand."""
    warehouse, previous = run.warehouse, run.previous
    wanted = wanted_rows(by_test(warehouse.records(LOADED_TESTS)) if loaded is None else loaded, run.settings)
    held = [file for file in run.row["inputs"] if file["role"] == RESPONSES and file["state"] != "withdrawn"]
    run.summary.tests_on_file, run.row["fingerprint"] = len(wanted), whole_fingerprint(wanted, run.settings, held)
    was_finished = previous is not None and previous["status"] == "finished"
    if (
        previous
        and was_finished
        and previous["fingerprint"] == run.row["fingerprint"]
        and not run.row["erasure_pending"]
    ):
        return _finish_unchanged(run, Summary.from_dict(json.loads(previous["summary"])))

    backlog = Backlog(wanted, by_test(warehouse.records(ANALYSED_TESTS)))
    if backlog.stored and (marked := backlog.under_way()) != list(backlog.stored.values()):
        warehouse.store(ANALYSED_TESTS, marked)
    sizes = {test: row["n_students"] for test, row in wanted.items()}
    scope = Scope(warehouse, run.settings, run.id, sizes, backlog.scope())
    run.summary.tests_analysed = len(scope.sizes)
    for name in stages:
        own = replace(scope, tests=backlog.scope("sheet_fingerprint")) if name == "sheets" else scope
        with run.stage(name, "" if name == "summaries" else f"{len(own.sizes):,} of {len(wanted):,} tests"):
            if name == "summaries":
                _summarise(run, backlog)
            elif own.tests != []:
                PER_TEST_STAGES[name](own)
    run.save("finished" if STAGES[-1] in stages else "waiting")
    return run.summary


def _finish_unchanged(run: Run, before: Summary) -> Summary:
    run.summary.findings = before.findings
    if before.changes:
        run.warehouse.store(FINDING_CHANGES, [])
    run.save("finished")
    return run.summary


def _summarise(run: Run, backlog: Backlog) -> None:
    """The tables that span tests."""
    from scoreaudit.stages.summaries import summaries  # slow to import, and an idle night does not need it

    warehouse, stale = run.warehouse, set(backlog.stale())
    tests = {
        test: row | {"run_id": run.id} if test in stale else backlog.stored[test] | row
        for test, row in backlog.wanted.items()
    }
    finished = (
        run.previous if not run.previous or run.previous["status"] == "finished" else last_run(warehouse, finished=True)
    )
    erased = read_erased(warehouse) if run.row["erasure_pending"] else None

    had_none = not run.previous or (run.previous["status"] == "finished" and not run.previous["rows_set_aside"])
    if run.row["rows_set_aside"] or not had_none:
        write_unread_rooms(warehouse, run.id)
    flag_changes = changes(run.id, run.row["number"], finished["number"] if finished else 0, erased)
    write_pooled(warehouse, [*summaries(run.settings), flag_changes], run.id)
    warehouse.store(ANALYSED_TESTS, list(tests.values()))
    run.summary.changes = count_changes(warehouse)
    run.summary.findings = count_findings(warehouse, tests, run.settings.detectors)
    if erased:
        vacuum_all(warehouse, keep_old_versions=False)
        run.row["erasure_pending"] = False
