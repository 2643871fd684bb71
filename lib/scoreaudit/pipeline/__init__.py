"""Runs: change what the warehouse holds, then bring every result up to date."""

from collections.abc import Sequence
from importlib import import_module
from os import PathLike

from pyspark.sql import SparkSession

from scoreaudit.errors import InputError
from scoreaudit.ingest import delivery as ingest
from scoreaudit.pipeline.analysis import STAGES, analyse
from scoreaudit.pipeline.fingerprints import by_test, code_fingerprint
from scoreaudit.pipeline.record import running
from scoreaudit.pipeline.references import keep_references, read_references
from scoreaudit.pipeline.summary import Summary
from scoreaudit.settings import Settings, overridden
from scoreaudit.spark.session import get_spark
from scoreaudit.spark.workload import is_small_night
from scoreaudit.warehouse.opening import open_warehouse
from scoreaudit.warehouse.runs import settings_of

Place = str | PathLike[str]


def run(
    responses: Place | Sequence[Place],
    keys: Place | None,
    warehouse: Place,
    settings: Settings | None = None,
    spark: SparkSession | None = None,
    *,
    overrides: Sequence[str] = (),
    accept: Place | Sequence[Place] = (),
    ingest_only: bool = False,
) -> Summary:
    """Load what is new or changed in these files, and redo the results that depend on it.

    settings: by default, the last run's. accept: files to load although they were withdrawn, or lack many students.
    """
    files, keys = _texts(responses), None if keys is None else str(keys)
    small = is_small_night(files, keys, str(warehouse))
    spark = spark or get_spark(small)
    with running(spark, str(warehouse), "run", lambda before: overridden(settings or before, overrides)) as this:
        if not small:
            this.ahead(_start_python, spark)
        with this.stage("ingest"):
            delivery = ingest.prepare(this.warehouse, files, keys, this.settings, _texts(accept))
            try:
                references = read_references(spark, this.settings.references, delivery.plan.after.keys)
            except InputError:
                delivery.discard()
                raise
            this.note_inputs(delivery.summary)
            if delivery.plan.scope and not ingest_only:
                this.ahead(_start_python, spark)
            ingest.commit(this.warehouse, delivery, this.id)
            if references or settings_of(this.previous).references:
                keep_references(this.warehouse, references, this.id)
        if ingest_only:
            this.row["last_stage"] = "ingest"
            this.save("waiting")
            return this.summary
        return analyse(this, loaded=by_test(delivery.plan.after.loaded_tests()))


def run_stage(stage: str, warehouse: Place, spark: SparkSession | None = None) -> Summary:
    """Take a run that began with `ingest_only` one stage further, or repeat a stage."""
    opened = open_warehouse(str(warehouse), spark)
    with running(opened.spark, opened.root, "run") as this:
        last = this.previous
        can_go_on = last and last["status"] != "finished" and last["code_fingerprint"] == code_fingerprint()
        done = STAGES.index(last["last_stage"]) if last and can_go_on and last["last_stage"] else -1
        if STAGES.index(stage) > done + 1:
            raise InputError(
                f"{warehouse}: the stage `{STAGES[done + 1]}` has to run before `{stage}`. Run that first."
            )
        this.resume_previous()
        return analyse(this, [stage])


def withdraw(files: Place | Sequence[Place], warehouse: Place, spark: SparkSession | None = None) -> Summary:
    """Take files out of the warehouse, and redo the results with the last run's settings."""
    opened = open_warehouse(str(warehouse), spark)
    with running(opened.spark, opened.root, "withdraw") as this:
        with this.stage("ingest"):
            this.note_inputs(ingest.withdraw(this.warehouse, _texts(files), this.id))
        return analyse(this)


def erase(student_ids: str | Sequence[str], warehouse: Place, spark: SparkSession | None = None) -> Summary:
    """Take students out of every table and every old version of it, and keep them out of later deliveries."""
    opened = open_warehouse(str(warehouse), spark)
    with running(opened.spark, opened.root, "erase") as this:
        with this.stage("ingest"):
            this.note_inputs(ingest.erase(this.warehouse, _texts(student_ids), this.id))
        this.summary.notes.append(
            f"{this.summary.rows_erased:,} rows were erased. Input files, seals, reports and backups are untouched."
        )
        return analyse(this)


def _start_python(spark: SparkSession) -> None:
    """The workers and modules that the analysis needs."""
    spark.range(1, numPartitions=1).mapInArrow(lambda rows: rows, "id long").collect()
    import_module("scoreaudit.pipeline.steps")


def _texts(values: Place | Sequence[Place]) -> list[str]:
    return [str(values)] if isinstance(values, str | PathLike) else [str(value) for value in values]
