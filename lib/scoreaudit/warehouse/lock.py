"""One writer at a time, on any file system that lists what was just written, and with no help after a kill.

Each contender leaves a file of its own in `_locks`, touches it every few seconds, and looks for others.
"""

import os
import socket
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Self
from urllib.parse import quote

import psutil
from py4j.protocol import Py4JError

from scoreaudit.errors import InputError, WarehouseBusy
from scoreaudit.warehouse.folder import usable
from scoreaudit.warehouse.opening import SEAL
from scoreaudit.warehouse.store import Warehouse

LOCKS = "_locks"
BEAT_SECONDS = 3.0
LEASE_SECONDS = 90.0


def this_machine() -> str:
    """Containers may share a host's name, but not their process ids."""
    processes = Path("/proc/self/ns/pid")
    return f"{quote(socket.gethostname(), safe='')}~{processes.stat().st_ino if processes.exists() else 0}"


class Lock:
    def __init__(self, warehouse: Warehouse) -> None:
        self._root, self._folder = warehouse.root, warehouse.folder
        self._name = f"{time.time_ns()}-{uuid.uuid4().hex[:8]}~{this_machine()}~{os.getpid()}"
        self._path = f"{LOCKS}/{self._name}"
        self._released = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Self:
        if self._folder.exists(SEAL):
            raise InputError(f"{self._root}: this is a seal, which must not change. Give a warehouse.")
        with usable(self._root):
            self._folder.write(self._path, b"")
        self._heart.start()
        try:
            self._outlast_others()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._heart.join()
        with suppress(Py4JError, OSError):  # Spark has died; the next run clears the lock
            self._folder.delete(self._path)

    def check(self) -> None:
        """Before each write: a run that stalled past its lease must not go on."""
        if not self._folder.exists(self._path):
            raise WarehouseBusy(
                f"{self._root}: this run stalled, and another took the warehouse over. Let that finish."
            )

    def _outlast_others(self) -> None:
        """Give way to a live run that came first. Wait for one that came later to give way, and for a lease to end."""
        first_seen: dict[str, float] = {}
        while True:
            others = {name: at for name, at in self._folder.modified(LOCKS).items() if name.count("~") == 3}
            now = others.pop(self._name, 0.0)  # by the file system's clock
            if not others:
                return self.check()
            for name, touched in others.items():
                if _has_died(name) or now - touched > LEASE_SECONDS:
                    self._folder.delete(f"{LOCKS}/{name}")
                elif first_seen.setdefault(name, touched) != touched and name < self._name:
                    _, host, _, process = name.split("~")
                    raise WarehouseBusy(
                        f"{self._root}: another run is writing to this warehouse (process {process} on {host}). "
                        "Nothing was changed. Try again when it has finished."
                    )
            time.sleep(BEAT_SECONDS / 10)

    def _beat(self) -> None:
        while not self._released.wait(BEAT_SECONDS):
            with suppress(Py4JError, OSError):  # a missed beat is made up by the next
                if self._folder.exists(self._path):
                    self._folder.write(self._path, b"")


def _has_died(name: str) -> bool:
    machine, _, process = name.partition("~")[2].rpartition("~")
    try:
        return machine == this_machine() and psutil.Process(int(process)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
