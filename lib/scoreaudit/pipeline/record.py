"""A run's hold on its warehouse: the lock, and its row of `runs`."""

import json
import logging
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from pyspark.sql import SparkSession

from scoreaudit import __version__
from scoreaudit.ingest.delivery import IngestSummary
from scoreaudit.ingest.files import Files
from scoreaudit.ingest.formats.lines import FEWEST_TASKS
from scoreaudit.pipeline.fingerprints import code_fingerprint
from scoreaudit.pipeline.summary import Summary
from scoreaudit.settings import Settings, changed_settings
from scoreaudit.spark.frames import head_start
from scoreaudit.spark.properties import with_properties
from scoreaudit.warehouse.lock import Lock
from scoreaudit.warehouse.migration import is_outdated, migrate
from scoreaudit.warehouse.opening import refuse_occupied
from scoreaudit.warehouse.runs import FORMAT, last_run, save_run, settings_of
from scoreaudit.warehouse.store import Record, Warehouse
from scoreaudit.warehouse.tables.inputs import LOADED_FILES
from scoreaudit.warehouse.tables.runs import RUNS

log = logging.getLogger("scoreaudit")


class Run:
    """Nothing is written until a stage first writes, so bad input leaves no trace and an idle night is cheap."""

    def __init__(
        self, lock: Lock, command: str, choose: Callable[[Settings], Settings], ahead: Callable[..., Any]
    ) -> None:
        self.ahead = ahead
        self._lock, self._starting, self.has_written = lock, threading.Lock(), False
        self.warehouse = Warehouse(lock.warehouse.spark, lock.warehouse.root, self._ticket)
        self.previous = self._latest = last_run(self.warehouse)
        if self.previous is None and lock.row["holder"] is None:
            refuse_occupied(self.warehouse)
        spark, before = self.warehouse.spark, settings_of(self.previous)
        self.settings = _anchored(spark, choose(before))
        now = datetime.now(UTC)
        self.summary = Summary(f"{now:%Y%m%dT%H%M%SZ}-{uuid.uuid4().hex[:6]}", self.warehouse.root)
        if self.previous:
            old, new = (settings.model_dump(mode="json") for settings in (_anchored(spark, before), self.settings))
            self.summary.settings_changed = changed_settings(old, new)
        self.row: Record = {
            "number": self.previous["number"] + 1 if self.previous else 1,
            "command": command,
            "started_at": now,
            "version": __version__,
            "code_fingerprint": code_fingerprint(),
            "spark_version": self.warehouse.spark.version,
            "format": FORMAT,
            "settings": self.settings.model_dump_json(),
            "erasure_pending": command == "erase" or bool(self.previous and self.previous["erasure_pending"]),
        }

    @property
    def id(self) -> str:
        return self.summary.run_id

    def resume_previous(self) -> None:
        assert self.previous
        self.row, self.summary = self.previous | {"error": None}, Summary.of(self.previous)

    @contextmanager
    def stage(self, name: str, detail: str = "") -> Iterator[None]:
        started = time.monotonic()
        log.info("%s: started%s", name, detail and f", {detail}", extra={"under_way": f"{name} {detail}"})
        with with_properties(self.warehouse.spark, {FEWEST_TASKS: "2"} if name == "ingest" else {}):  # it sets its own
            yield
        self.summary.seconds[name] = round(time.monotonic() - started, 1)
        log.info("%s: done in %.1f s", name, self.summary.seconds[name])

    def note_inputs(self, ingested: IngestSummary) -> None:
        summary = self.summary
        summary.files = dict(Counter(file.state for file in ingested.files))
        summary.rows_read, summary.rows_used = ingested.rows_read, ingested.rows_used
        summary.rows_set_aside, summary.rows_erased = ingested.set_aside, ingested.rows_erased
        summary.rows_dropped, summary.ids_not_found = ingested.rows_dropped, ingested.ids_not_found
        summary.notes = list(ingested.notes)
        self.row |= {
            "inputs": [asdict(file) for file in ingested.files],
            "rows_read": ingested.rows_read,
            "rows_used": ingested.rows_used,
            "rows_set_aside": sum(ingested.set_aside.values()),
        }

    def save(self, status: str) -> None:
        if is_outdated(self._latest):
            migrate(self._lock.warehouse)
        self.summary.status = status
        self.row |= {
            "run_id": self.id,
            "status": status,
            "finished_at": datetime.now(UTC) if status == "finished" else None,
            "tests_analysed": self.summary.tests_analysed,
            "summary": json.dumps(asdict(self.summary)),
        }
        save_run(self._lock.warehouse, self.row, self._latest)
        self._latest = self.row

    def _ticket(self) -> int:
        with self._starting:
            if not self.has_written:
                self.save("running")
                self.has_written = True
        return self._lock.ticket()


def _anchored(spark: SparkSession, settings: Settings) -> Settings:
    """With whole paths, since the night that remembers them may start in another folder."""
    sides = {name: getattr(settings.input, name) for name in ("roster", "timings")}
    whole = {
        name: side.model_copy(update={"files": tuple(map(Files(spark).name, side.files))})
        for name, side in sides.items()
        if side
    }
    references = tuple(map(Files(spark).name, settings.references))
    return settings.model_copy(update={"input": settings.input.model_copy(update=whole), "references": references})


@contextmanager
def running(
    spark: SparkSession, root: str, command: str, choose: Callable[[Settings], Settings] = lambda before: before
) -> Iterator[Run]:
    """choose: gives this run's settings, from those of the run before."""
    with with_properties(spark), head_start() as ahead:
        for table in (RUNS, LOADED_FILES):
            ahead(Warehouse(spark, root).read_log, table)
        with Lock(Warehouse(spark, root)) as lock:
            run = Run(lock, command, choose, ahead)
            try:
                yield run
            except Exception as error:
                if run.has_written:
                    run.row["error"] = type(error).__name__
                    with suppress(Exception):  # Spark itself may be what failed; the row then stays `running`
                        run.save("failed")
                raise
