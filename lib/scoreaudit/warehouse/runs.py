"""Read and write the record of runs, which also says what format a warehouse has."""

from scoreaudit.errors import InputError
from scoreaudit.settings import Settings
from scoreaudit.spark.paths import usable
from scoreaudit.warehouse.store import Record, Warehouse
from scoreaudit.warehouse.tables.runs import RUNS

FORMAT = 5


def last_run(warehouse: Warehouse, finished: bool = False) -> Record | None:
    """The latest row of `runs`, or the latest of a run that finished."""
    wanted = "status = 'finished'" if finished else "code_fingerprint IS NOT NULL"  # not another program's `runs`
    with usable(warehouse.root, "Check --warehouse."):
        found = warehouse.records(RUNS, lambda runs: runs.where(wanted).sort("number", ascending=False).limit(1))
    if found and (found[0]["format"] or 0) > FORMAT:
        raise InputError(
            f"{warehouse.root}: the warehouse has format {found[0]['format']}, and this version of scoreaudit knows "
            f"only up to {FORMAT}. Upgrade scoreaudit."
        )
    return found[0] if found else None


def finished_run(warehouse: Warehouse) -> Record:
    """The run whose results the tables hold. Refuses a warehouse whose tables may be at odds with each other."""
    run = last_run(warehouse)
    if run is None or run["status"] != "finished":
        raise InputError(
            f"{warehouse.root}: its last run has not finished, so the tables may not agree. Wait for it or, if it was "
            "stopped, repeat `scoreaudit run`."
        )
    return run


def require_unchanged(warehouse: Warehouse, run_id: str) -> None:
    if finished_run(warehouse)["run_id"] != run_id:
        raise InputError(f"{warehouse.root}: a run changed the tables while they were read. Try again.")


def settings_of(run: Record | None) -> Settings:
    return Settings.model_validate_json(run["settings"]) if run else Settings()


def save_run(warehouse: Warehouse, run: Record, latest: Record | None) -> None:
    """latest: the last row that `runs` holds. The caller has the lock, so no other run can still be going."""
    if latest is None or (latest["run_id"] != run["run_id"] and latest["status"] not in ("running", "waiting")):
        return warehouse.append(RUNS, warehouse.frame(RUNS, [run]))
    rows = [run] if latest["run_id"] == run["run_id"] else [latest | {"status": "interrupted"}, run]
    warehouse.replace(RUNS, warehouse.frame(RUNS, rows), where=f"number >= {latest['number']}")
