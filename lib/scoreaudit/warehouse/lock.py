"""One writer at a time, by Delta's own commits, and with no help after a kill.

Delta commits a write only if its ticket is above all that the table has seen. Contenders write the next row of
`write_lock` with the same ticket, so one succeeds. The holder's tickets are above those of every earlier holder, and
whoever takes over from a stalled one first shows such a ticket to every table: what that one writes on waking is void.
"""

import os
import socket
import threading
import time
import uuid
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Self

import psutil

from scoreaudit.errors import InputError, WarehouseBusy
from scoreaudit.spark.frames import side_by_side
from scoreaudit.spark.paths import usable
from scoreaudit.warehouse.opening import is_seal, protect_folder
from scoreaudit.warehouse.store import Record, Warehouse
from scoreaudit.warehouse.tables import all_tables
from scoreaudit.warehouse.tables.runs import WRITE_LOCK

BEAT_SECONDS, LEASE_SECONDS = 20.0, 90.0
TICKETS_IN_A_TURN = 10**6


def this_machine() -> str:
    """Containers may share a host's name, but not their process ids."""
    processes = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}~{processes.stat().st_ino if processes.exists() else 0}"


class Lock:
    """Write through `warehouse`. A free lock is taken at the first write, which fails if another wrote meanwhile."""

    def __init__(self, warehouse: Warehouse) -> None:
        self.warehouse = Warehouse(warehouse.spark, warehouse.root, self.ticket)
        self._open, self._id = warehouse, uuid.uuid4().hex
        self._taking, self._released = threading.Lock(), threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self._tickets: count[int] | None = None
        self._sure_until = 0.0

    def __enter__(self) -> Self:
        with usable(self._open.root):
            if is_seal(self._open):
                raise InputError(f"{self._open.root}: this is a seal, which must not change. Give a warehouse.")
            self.row = self._read()
        while self.row["held"] and not self._has_lapsed():
            self._wait_for_a_sign()
        if self.row["held"]:
            self.ticket()
            tables = [table for table in all_tables().values() if table != WRITE_LOCK]
            try:
                side_by_side(partial(self.warehouse.touch, table) for table in tables)
            except BaseException:
                self._released.set()  # the lock lapses, and so the next writer does this again
                raise
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._released.set()
        if self._tickets is not None:
            self._heart.join()
            protect_folder(self._open)
            if error is None:
                self._check()
            with suppress(Exception):  # if Spark has died, the next writer takes over
                self._write(self.row | {"step": self.row["step"] + 1, "held": False})

    def ticket(self) -> int:
        with self._taking:
            if self._tickets is None:
                self._tickets = count(self._take() * TICKETS_IN_A_TURN)
                self._heart.start()
            elif time.time() > self._sure_until:
                self._check()
            return next(self._tickets)

    def _take(self) -> int:
        # By the clock, so that tickets still rise if somebody deletes this table.
        turn = max(self.row["turn"] + 1, int(time.time()))
        holder = {"holder": self._id, "machine": this_machine(), "process": os.getpid(), "held": True}
        self.row, started = holder | {"step": self.row["step"] + 1, "turn": turn}, time.time()
        with usable(self._open.root):
            self._write(self.row)
            if (found := self._read())["holder"] != self._id:
                raise self._busy(found)
        protect_folder(self._open)
        self._sure_until = started + LEASE_SECONDS / 2
        return turn

    def _check(self) -> None:
        if self._read()["holder"] != self._id:
            raise WarehouseBusy(f"{self._open.root}: this run stalled, and another took over. Let that one finish.")

    def _beat(self) -> None:
        """A property is set without a task, so a cluster that is busy with this run cannot hold it up."""
        while not self._released.wait(BEAT_SECONDS):
            with suppress(Exception):  # a missed beat is made up by the next
                if (now := time.time()) > self._sure_until:
                    self._check()
                self._open.alter(WRITE_LOCK, f"ALTER TABLE {{}} SET TBLPROPERTIES ('scoreaudit.beat' = '{now}')")
                self._sure_until = now + LEASE_SECONDS / 2

    def _has_lapsed(self) -> bool:
        self._last_sign = self._open.detail(WRITE_LOCK).lastModified.timestamp()
        is_here = self.row["machine"] == this_machine()
        return (is_here and not _is_alive(self.row["process"])) or time.time() - self._last_sign > LEASE_SECONDS

    def _wait_for_a_sign(self) -> None:
        """A holder on another machine shows that it lives by its next beat."""
        if self.row["machine"] == this_machine():
            raise self._busy(self.row)
        time.sleep(BEAT_SECONDS / 10)
        has_beaten = self._open.detail(WRITE_LOCK).lastModified.timestamp() > self._last_sign
        self.row = self._read()
        if has_beaten and self.row["held"]:
            raise self._busy(self.row)

    def _read(self) -> Record:
        return next(iter(self._open.records(WRITE_LOCK)), {"step": 0, "turn": 0, "held": False, "holder": None})

    def _write(self, row: Record) -> None:
        Warehouse(self._open.spark, self._open.root, lambda: row["step"]).store(WRITE_LOCK, [row])

    def _busy(self, row: Record) -> WarehouseBusy:
        return WarehouseBusy(
            f"{self._open.root}: another run is writing to this warehouse (process {row['process']} on "
            f"{row['machine'].partition('~')[0]}). Nothing was changed. Try again when it has finished."
        )


def _is_alive(process: int) -> bool:
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(process).status() != psutil.STATUS_ZOMBIE
    return False
