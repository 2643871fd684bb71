"""Read and write the record of runs."""

from typing import Any

from pyspark.sql import functions as F

from scoreaudit.errors import InputError
from scoreaudit.settings import Settings
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.runs import RUNS

Record = dict[str, Any]


def last_run(warehouse: Warehouse, finished: bool = False) -> Record | None:
    """The latest row of `runs`, or the latest of a run that finished."""
    if not warehouse.exists(RUNS):
        return None
    runs = warehouse.read(RUNS).where("status = 'finished'" if finished else "true")
    row = runs.orderBy(F.desc("number")).first()
    if row is None:
        return None
    record = row.asDict(recursive=True)
    return record | {name: record[name] and record[name].astimezone() for name in ("started_at", "finished_at")}


def finished_run(warehouse: Warehouse) -> Record:
    """The run whose results the tables hold. Refuses a warehouse whose tables may be at odds with each other."""
    run = last_run(warehouse)
    if run is None or run["status"] != "finished":
        raise InputError(
            f"{warehouse.root}: its last run has not finished, so the tables may not agree. Wait for it or, if it was "
            "stopped, repeat `scoreaudit run`."
        )
    return run


def last_settings(warehouse: Warehouse) -> Settings:
    """The settings of the latest run."""
    return settings_of(last_run(warehouse))


def settings_of(run: Record | None) -> Settings:
    return Settings.model_validate_json(run["settings"]) if run else Settings()


def save_run(warehouse: Warehouse, run: Record) -> None:
    """The caller holds the lock, so no other run can still be going."""
    rows = warehouse.from_records(RUNS, [run])
    if warehouse.exists(RUNS):
        status = F.expr("IF(status IN ('running', 'waiting'), 'interrupted', status)")
        others = warehouse.read(RUNS).where(F.col("run_id") != run["run_id"]).withColumn("status", status)
        rows = rows.unionByName(others, allowMissingColumns=True).coalesce(1)
    warehouse.overwrite(RUNS, rows)
