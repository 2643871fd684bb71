"""Read and write the record of runs."""

from typing import Any

import pyarrow.compute as pc

from scoreaudit.errors import InputError
from scoreaudit.settings import Settings
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.runs import RUNS

Record = dict[str, Any]


def last_run(warehouse: Warehouse, finished: bool = False) -> Record | None:
    """The latest row of `runs`, or the latest of a run that finished."""
    runs = warehouse.fetch(RUNS).sort_by("number")
    runs = runs.filter(pc.equal(runs["status"], "finished")) if finished else runs
    return runs[-1:].to_pylist()[0] if len(runs) else None


def finished_run(warehouse: Warehouse) -> Record:
    """The run whose results the tables hold. Refuses a warehouse whose tables may be at odds with each other."""
    run = last_run(warehouse)
    if run is None or run["status"] != "finished":
        raise InputError(
            f"{warehouse.root}: its last run has not finished, so the tables may not agree. Wait for it or, if it was "
            "stopped, repeat `scoreaudit run`."
        )
    return run


def settings_of(run: Record | None) -> Settings:
    return Settings.model_validate_json(run["settings"]) if run else Settings()


def save_run(warehouse: Warehouse, run: Record) -> None:
    """The caller holds the lock, so no other run can still be going."""
    others = [
        other | {"status": "interrupted"} if other["status"] in ("running", "waiting") else other
        for other in warehouse.records(RUNS)
        if other["run_id"] != run["run_id"]
    ]
    warehouse.store(RUNS, [*others, run])
