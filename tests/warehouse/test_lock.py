import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from tests.deliveries import versions

import scoreaudit
from scoreaudit.errors import WarehouseBusy
from scoreaudit.warehouse import lock
from scoreaudit.warehouse.lock import Lock
from scoreaudit.warehouse.store import Warehouse


@pytest.fixture
def store(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "BEAT_SECONDS", 0.1)
    (tmp_path / "_locks").mkdir()
    return Warehouse(spark, str(tmp_path))


def test_a_second_run_is_told_so_and_changes_nothing(store, warehouse_copy):
    before = versions(warehouse_copy.root)
    with Lock(warehouse_copy), pytest.raises(WarehouseBusy, match="another run is writing"):
        scoreaudit.run([], None, warehouse_copy.root)
    assert versions(warehouse_copy.root) == before


def test_of_runs_that_start_together_exactly_one_goes_on(store):
    start, decided = threading.Barrier(4), threading.Barrier(4, timeout=60)

    def contend(_):
        start.wait()
        try:
            with Lock(store):
                decided.wait()
                return True
        except WarehouseBusy:
            decided.wait()
            return False

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(contend, range(4))) == 1


def test_a_killed_run_s_lock_is_cleared(store, tmp_path, monkeypatch):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        pass
    (tmp_path / "_locks" / f"1~{lock.this_machine()}~{ended.pid}").touch()
    with Lock(store):
        assert len(list((tmp_path / "_locks").iterdir())) == 1

    monkeypatch.setattr(lock, "LEASE_SECONDS", 1.0)
    started = time.time()
    (tmp_path / "_locks" / "1~elsewhere~0~77").touch()
    with Lock(store):
        assert time.time() - started > 0.9
    assert not any((tmp_path / "_locks").iterdir())


def test_a_run_that_lost_its_lock_stops(store, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "BEAT_SECONDS", 60)
    with Lock(store) as held:
        next((tmp_path / "_locks").iterdir()).unlink()
        with pytest.raises(WarehouseBusy, match="stalled"):
            held.check()
