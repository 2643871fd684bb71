import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from tests.deliveries import table, versions

import scoreaudit
from scoreaudit.errors import WarehouseBusy
from scoreaudit.warehouse import lock
from scoreaudit.warehouse.lock import Lock
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.analysis import COVERAGE
from scoreaudit.warehouse.tables.runs import FINDING_COUNTS, WRITE_LOCK


@pytest.fixture
def store(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "all_tables", lambda: {each.name: each for each in (COVERAGE, FINDING_COUNTS)})
    return Warehouse(spark, str(tmp_path))


def write(held, run_id, kind=FINDING_COUNTS):
    held.warehouse.store(kind, [{"year": 2024}], run_id)


def writers(store, kind=FINDING_COUNTS):
    return list(table(store.root, kind.name).run_id)


def test_a_second_run_is_told_so_and_changes_nothing(warehouse_copy):
    before = versions(warehouse_copy.root)
    with Lock(warehouse_copy) as held, pytest.raises(WarehouseBusy, match="another run is writing"):
        held.ticket()
        scoreaudit.run([], None, warehouse_copy.root)
    assert versions(warehouse_copy.root) == before


def test_of_runs_that_start_together_exactly_one_writes(store):
    def contend(run_id):
        with suppress(WarehouseBusy), Lock(store) as held:
            start.wait()
            write(held, run_id)
            return run_id

    for _ in ("a new warehouse", "one with a lock"):
        start = threading.Barrier(3, timeout=60)
        with ThreadPoolExecutor(3) as pool:
            assert list(filter(None, pool.map(contend, "abc"))) == writers(store)


def test_a_run_that_read_before_another_wrote_does_not_write(store):
    with Lock(store) as late:
        with Lock(store) as quick:
            write(quick, "quick")
        with pytest.raises(WarehouseBusy):
            write(late, "late")
    assert writers(store) == ["quick"]


def test_a_killed_run_s_lock_is_taken_over_and_a_deleted_one_does_no_harm(store, tmp_path):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        pass
    dead = {"held": True, "machine": lock.this_machine(), "process": ended.pid, "turn": 1, "step": 1}
    store.store(WRITE_LOCK, [dead])
    with Lock(store) as held:
        write(held, "next")
    shutil.rmtree(tmp_path / "write_lock")
    with Lock(store) as held:
        write(held, "last")
    assert writers(store) == ["last"]


def test_a_live_run_elsewhere_is_known_by_its_beat_even_while_every_core_is_taken(store, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "BEAT_SECONDS", 0.5)
    with Lock(store) as held:
        write(held, "first")
        entries = tmp_path / "write_lock/_delta_log"
        before = len(list(entries.glob("*.json")))
        store.spark.range(64, numPartitions=64).mapInArrow(lambda rows: time.sleep(0.1) or rows, "id long").count()
        assert len(list(entries.glob("*.json"))) > before + 1
        monkeypatch.setattr(lock, "this_machine", lambda: "elsewhere")
        with pytest.raises(WarehouseBusy, match="another run is writing"), Lock(store):
            pass


@pytest.mark.parametrize("stalls", ["before it writes", "in the midst of a write"])
def test_a_run_that_stalls_and_wakes_writes_nothing(store, tmp_path, monkeypatch, stalls):
    """It wakes believing that it has the lock, and writes even to a table that its successor does not."""
    monkeypatch.setattr(lock, "BEAT_SECONDS", 600)
    begun, woken = tmp_path / "begun", tmp_path / "woken"

    def stall(rows):
        begun.touch()
        while not woken.exists():
            time.sleep(0.05)
        return rows

    with pytest.raises(WarehouseBusy, match="stalled"), Lock(store) as stalled, ThreadPoolExecutor(1) as pool:
        write(stalled, "before", COVERAGE)
        if stalls == "in the midst of a write":
            rows = store.spark.range(1, numPartitions=1).mapInArrow(stall, "id long")
            under_way = pool.submit(stalled.warehouse.append, COVERAGE, rows, "stalled")
            while not begun.exists():
                time.sleep(0.05)
        monkeypatch.setattr(lock, "LEASE_SECONDS", 0)
        try:
            with Lock(store) as successor:
                write(successor, "successor")
        finally:
            woken.touch()
        if stalls == "in the midst of a write":
            assert isinstance(under_way.exception(), WarehouseBusy)
        write(stalled, "stalled"), write(stalled, "stalled", COVERAGE)
    assert (writers(store), writers(store, COVERAGE)) == (["successor"], ["before"])
